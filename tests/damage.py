"""A small sound file of every kind, and seeded ways to damage one."""

import re
from pathlib import Path

import numpy as np
from astropy.io import fits
from pydicom import uid

import file_writers as write
import prewhiten
from file_writers import CASES
from prewhiten.io.raster import Georeferencing, open_raster, write_raster
from prewhiten.io.sources import read_floats

FEW = CASES[:5]
_PLACE = Georeferencing((30, 0, 500_000, 0, -30, 4_000_000), "EPSG:32633")
_WORDS = [
    b"0",
    b"-1",
    b"1",
    b"2",
    b"65536",
    b"2147483648",
    b"9" * 20,
    b"1e308",
    b"nan",
    b"1.5",
    b"",
]
_BYTES = [b"\0", b"\xff", b"\x7f", b"\x80", b"\0" * 4, b"\xff" * 4, b"\xff\xff\xff\x7f", b"\1"]


def _cells(values):
    cells = np.empty(len(values), object)
    cells[:] = list(values)
    return cells


def _observer(path, values):
    prewhiten.fit(values, values + 1.0, read_noise=1, roi="1:5,2:6").save(path)


def _envi(path, values):
    bands, rows, columns = values.shape
    fields = f"samples = {columns}\nlines = {rows}\nbands = {bands}\ndata type = 12\nbyte order = 0"
    Path(path).write_text(f"ENVI\n{fields}\ninterleave = bsq\n")
    values.astype("<u2").tofile(Path(path).with_suffix(".img"))


def _in_folder(writer, name):
    """The sample is the second of the files, so that it is compared with the first."""

    def write_folder(path, values):
        path.parent.mkdir()
        for index, case in enumerate(values):
            writer(path.with_name(name.format(index)), case)

    return write_folder


def _slice(path, case, syntax=uid.ExplicitVRLittleEndian):
    number = int(path.stem)
    fields = {"RescaleSlope": 1, "RescaleIntercept": 0, "SOPInstanceUID": f"1.2.3.{number}"}
    write.dicom(path, case, syntax, ImagePositionPatient=[0, 0, number], **fields)


SAMPLES = {
    **write.WRITERS,
    **write.STACK_WRITERS,
    "a.npy": np.save,
    "a.npz": np.savez_compressed,
    "a.fits": fits.writeto,
    "a.fits.gz": fits.writeto,
    "a.fits.fz": lambda path, values: fits.CompImageHDU(values).writeto(path),
    "a.png": lambda path, values: write.png(path, values[0]),
    "plain.mat": lambda path, values: write.scipy.io.savemat(path, {"a": write.as_matlab(values)}),
    "cells.mat": lambda path, values: write.scipy.io.savemat(path, {"a": {"b": _cells(values)}}),
    "cells73.mat": lambda path, values: write.mat73(path, a={"b": _cells(values)}),
    "observer.npz": _observer,
    "map.tif": lambda path, values: write_raster(path, values, _PLACE),
    "map.hdr": _envi,
    "npy/1.npy": _in_folder(np.save, "{}.npy"),
    "fits/1.fits": _in_folder(fits.writeto, "{}.fits"),
    "tif/1.tif": _in_folder(write.tifffile.imwrite, "{}.tif"),
    "dcm/1.dcm": _in_folder(_slice, "{}.dcm"),
}


def values_of(folder, name):
    """What the sample reads as, by the way that its users would take."""
    path = folder / name
    if name == "observer.npz":
        return prewhiten.load(path).score(FEW)
    if name.startswith("map"):
        return open_raster(path.with_suffix(".img") if path.suffix == ".hdr" else path).read()
    return read_floats(path.parent if "/" in name else path, "cases")[1]


def damaged(content, random):
    """The bytes after a few changes, of the kinds that reach the checks of a header."""
    content = bytearray(content)
    for _ in range(random.choice([1, 1, 2, 4])):
        busy = [match.start() for match in re.finditer(rb"[^\0 ]", content)] or [0]
        place, kind = random.choice(busy) + random.choice([0, 0, 1, 2]), random.randrange(8)
        if kind < 3 and place < len(content):
            content[place] ^= 1 << random.randrange(8)
        elif kind < 5:
            content[place : place + len(new)] = (new := random.choice(_BYTES))
        elif kind < 7 and (numbers := [*re.finditer(rb" *[0-9]+", content)]):
            start, end = random.choice(numbers).span()
            content[start:end] = random.choice(_WORDS).rjust(end - start)
        else:
            del content[place : place + random.choice([1, 4, 80])]
    return bytes(content)
