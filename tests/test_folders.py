"""A header that is parsed once for many files must never stand for a file that differs."""

from pathlib import Path

import nibabel
import numpy as np
import pydicom
import pytest
import tifffile
from astropy.io import fits
from PIL import Image
from pydicom import uid

import prewhiten
from file_writers import CASES, dicom, hdf5, metaimage, nifti
from prewhiten import InputError
from prewhiten.io import alike
from prewhiten.io.formats import dicom_headers
from prewhiten.io.sources import read, read_floats

SMALL = CASES // 2


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_fits(path, values, notes=0, **cards):
    unit = fits.PrimaryHDU(values.astype(np.int16))
    unit.header.update({"DATE-OBS": path, "BSCALE": 1, "BZERO": 0} | cards)
    for _ in range(notes):
        unit.header.add_history("flat-fielded")
    unit.writeto(path)


def write_dicom(path, values, **fields):
    number = int(Path(path).stem)
    usual = {"RescaleSlope": 1, "RescaleIntercept": 0, "SOPInstanceUID": f"1.2.{number + 10}"}
    dicom(path, values, ImagePositionPatient=[0, 0, number + 10], **usual | fields)


def read_dicom(path):
    file = pydicom.dcmread(path)
    return file.pixel_array * float(file.RescaleSlope) + float(file.RescaleIntercept)


def having(write, **settings):
    return lambda path, values: write(path, values, **settings)


def typed(write, dtype):
    return lambda path, values: write(path, values.astype(dtype))


# For each suffix: a library's reader, the usual writer, and writers whose files differ from its.
FORMATS = {
    "npy": (
        np.load,
        np.save,
        [typed(np.save, ">u2"), lambda path, values: np.save(path, np.asfortranarray(values))],
    ),
    "fits": (
        lambda path: fits.getdata(path, memmap=False),
        write_fits,
        [having(write_fits, **one) for one in ({"BSCALE": 2}, {"BZERO": 7}, {"notes": 40})],
    ),
    "tif": (
        tifffile.imread,
        tifffile.imwrite,
        [having(tifffile.imwrite, byteorder=">"), having(tifffile.imwrite, software="x" * 99)],
    ),
    "nii": (
        lambda path: nibabel.load(path).get_fdata().T,
        nifti,
        [typed(nifti, ">u2"), having(nifti, slope=2), having(nifti, slope=1, intercept=-5)],
    ),
    "dcm": (
        read_dicom,
        write_dicom,
        [
            having(write_dicom, RescaleSlope=2),
            having(write_dicom, RescaleIntercept=-1024),
            having(write_dicom, BitsStored=12),
            having(write_dicom, BitsStored=12, PixelRepresentation=1),
            having(write_dicom, syntax=uid.ExplicitVRBigEndian),
            having(write_dicom, syntax=uid.ImplicitVRLittleEndian),
            having(write_dicom, ImageComments="a longer header"),
        ],
    ),
}
WRITERS = {suffix: write for suffix, (_, write, _) in FORMATS.items()}
WRITERS |= {"mha": metaimage, "h5": hdf5}


def write_folder(suffix, writers):
    paths = [f"{index}.{suffix}" for index in range(len(SMALL))]
    for index, (path, case) in enumerate(zip(paths, SMALL, strict=True)):
        writers[index % len(writers)](path, case)
    return paths


@pytest.mark.parametrize(
    ("suffix", "other"), [(suffix, one) for suffix in FORMATS for one in FORMATS[suffix][2]]
)
def test_files_differ_in_scale_byte_order_or_header_length(suffix, other):
    load, write, _ = FORMATS[suffix]
    paths = write_folder(suffix, [write, write, other, other])
    assert np.array_equal(read_floats(".", "")[1], [load(path) for path in paths])


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_file_of_the_same_size_has_another_shape(suffix):
    write_folder(suffix, [write := WRITERS[suffix]])
    write(f"12.{suffix}", SMALL[0].reshape(7, 6))
    with pytest.raises(InputError, match=rf"12\.{suffix} is 7 x 6, but 0\.{suffix} is 6 x 7"):
        read(".", "")


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_late_file_is_cut_short(suffix):
    last = Path(write_folder(suffix, [WRITERS[suffix]])[-1])
    last.write_bytes(last.read_bytes().rstrip(b"\0")[:-20])
    with pytest.raises(InputError, match=rf"11\.{suffix} is cut short"):
        read(".", "")


@pytest.mark.parametrize(
    ("suffix", "module", "parser"),
    [
        *((suffix, alike, "read_file") for suffix in ("npy", "fits", "tif")),
        ("dcm", dicom_headers, "dcmread"),
    ],
)
def test_each_layout_is_parsed_once(monkeypatch, suffix, module, parser):
    _, write, others = FORMATS[suffix]
    write_folder(suffix, [write, others[-1]] if suffix != "npy" else [write, others[0]])
    parsed, parse = [], getattr(module, parser)
    monkeypatch.setattr(module, parser, lambda *a, **k: parsed.append(a[0]) or parse(*a, **k))
    assert np.array_equal(read_floats(".", "")[1], SMALL)
    assert len(parsed) == 2


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_png_files_with_filtered_rows(rng, dtype):
    rows, columns = np.indices((40, 50))
    cases = (rng.integers(0, 9, (3, 40, 50)) + rows * columns * [[[0]], [[1]], [[33]]]).astype(
        dtype
    )
    for index, case in enumerate(cases):
        Image.fromarray(case).save(f"{index}.png", optimize=True)
    assert np.array_equal(read_floats(".", "")[1], cases)


def test_a_dicom_series_may_exceed_memory():
    cases = np.random.default_rng(0).integers(0, 1 << 16, (40, 128, 128), np.uint16)
    for index, case in enumerate(cases):
        write_dicom(f"{index}.dcm", case, BitsStored=12, RescaleIntercept=-1024)
    assert not read(".", "").is_resident
    observer = prewhiten.fit(signal := cases[:2] * 1.0, signal + 1, read_noise=1)
    expected = ((cases & 0xFFF) - 1024.0).reshape(40, -1) @ observer.template.ravel()
    assert np.allclose(observer.score(".", memory=cases.nbytes // 2), expected, rtol=1e-12)
