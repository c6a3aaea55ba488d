"""What a file may claim: no absurd size, and no other file outside its own folder."""

import gzip
import io
import json
import os
import re
import struct
import subprocess
import sys
import zipfile
from contextlib import chdir
from pathlib import Path

import h5py
import numpy as np
import pytest
import rasterio
import scipy.io
import tifffile
from astropy.io import fits
from pydicom import uid

import prewhiten
from file_writers import CASES, dicom, hdf5, mat5, mat73, metaimage, nifti, png
from prewhiten import InputError
from prewhiten.io import folder as folders
from prewhiten.io import limits
from prewhiten.io.raster import Georeferencing, open_raster, write_raster
from prewhiten.io.sources import read_floats

SIDE = 30_000
HUGE = (SIDE, SIDE, SIDE)
PLACE = Georeferencing((30, 0, 500_000, 0, -30, 4_000_000), "EPSG:32633")
ZEROS = np.zeros((2, 512, 1024), np.uint16)


def replace_bytes(path, old, new):
    content = Path(path).read_bytes()
    assert old in content
    Path(path).write_bytes(content.replace(old, new))


def npy_claim():
    stream = io.BytesIO()
    header = {"descr": "<f8", "fortran_order": False, "shape": HUGE}
    np.lib.format.write_array_header_1_0(stream, header)
    return stream.getvalue() + bytes(64)


def npz(path, member="cases", **claims):
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(f"{member}.npy", npy_claim())
        for field, value in claims.items():
            setattr(archive.filelist[-1], field, value)


def observer(path, member):
    with np.load("w.npz") as sound:
        np.savez(path, **{name: sound[name] for name in sound if name != member})
    npz(path, member, file_size=1 << 60)


def fits_claim():
    header = fits.PrimaryHDU(CASES).header
    header.update(NAXIS1=SIDE, NAXIS2=SIDE, NAXIS3=SIDE)
    return header.tostring().encode() + bytes(2880)


def many_axes(path):
    fits.HDUList([fits.PrimaryHDU(), fits.ImageHDU(CASES)]).writeto(path)
    replace_bytes(path, b"NAXIS   = %20d" % 3, b"NAXIS   = %20d" % 2**31)


def tiled_fits(path):
    fits.CompImageHDU(CASES).writeto(path)
    for card in (b"ZNAXIS1 = %20d", b"ZTILE1  = %20d"):
        replace_bytes(path, card % 7, card % 2_000_000_000)


def tiff(path, tags=("ImageWidth", "ImageLength", "RowsPerStrip"), claim=10**6, **settings):
    tifffile.imwrite(path, CASES[0], metadata=None, **settings)
    with tifffile.TiffFile(path, mode="r+") as file:
        for tag in tags:
            file.pages.first.tags[tag].overwrite(claim, dtype="I")


def unwritten(path, **settings):
    with h5py.File(path, "a") as file:
        file.create_dataset("cases", HUGE, "f8", **settings).attrs["MATLAB_class"] = "double"


def lost_axes(path):
    hdf5(path, CASES[:5], compression="gzip")
    replace_bytes(path, b"\1\3\1\0\0\0\0\0\5", b"\1\1\1\0\0\0\0\0\5")


def old_matlab(path, value, sizes):
    scipy.io.savemat(path, {"cases": value})
    replace_bytes(path, struct.pack("<2i", *sizes), struct.pack("<2i", SIDE, SIDE))


def sparse_map(path):
    shape = {"width": 200_000, "height": 200_000, "count": 1, "dtype": "uint16"}
    tiles = {"tiled": True, "blockxsize": 8192, "blockysize": 8192, "sparse_ok": True}
    place = {"transform": rasterio.Affine(*PLACE.transform), "crs": PLACE.crs}
    rasterio.open(path, "w", driver="GTiff", **shape, **tiles, **place).close()


def listed_again(path):
    Path("part.raw").write_bytes(bytes(1 << 20))
    metaimage(path, CASES, "LIST" + "\npart.raw" * 3000, sizes=(1024, 512, 3000))


def cell(value):
    cells = np.empty((1, 1), object)
    cells[0, 0] = value
    return cells


SHORT, RATIO = "its header needs", "the limit is 800 to 1"
CLAIMS = {
    "a.npy": (lambda path: Path(path).write_bytes(npy_claim()), SHORT),
    "header.npy": (lambda path: Path(path).write_bytes(b"\x93NUMPY\2\0\xff\xff\xff\xff{"), "EOF"),
    "a.npz": (npz, SHORT),
    "bomb.npz": (lambda path: npz(path, file_size=1 << 60), RATIO),
    "a.fits": (lambda path: Path(path).write_bytes(fits_claim()), SHORT),
    "a.fits.gz": (lambda path: Path(path).write_bytes(gzip.compress(fits_claim())), SHORT),
    "axes.fits": (many_axes, "its NAXIS is"),
    "a.fits.fz": (tiled_fits, RATIO),
    "a.tif": (tiff, f"{SHORT}|{RATIO}"),
    "zlib.tif": (lambda path: tiff(path, compression="zlib"), RATIO),
    "tile.tif": (lambda path: tiff(path, ("TileWidth", "TileLength"), tile=(16, 16)), RATIO),
    "strips.tif": (lambda path: tiff(path, ["ImageLength"], 10**7, rowsperstrip=1), "strip|Strip"),
    "map.tif": (sparse_map, RATIO),
    "a.png": (lambda path: png(path, CASES[0], (10**6, 10**6)), RATIO),
    "a.nii": (lambda path: nifti(path, CASES, sizes=HUGE), SHORT),
    "a.nii.gz": (lambda path: nifti(path, CASES, sizes=HUGE), RATIO),
    "a.mha": (lambda path: metaimage(path, CASES, sizes=HUGE), SHORT),
    "zlib.mha": (lambda path: metaimage(path, CASES, sizes=HUGE, CompressedData=True), RATIO),
    "list.mhd": (listed_again, RATIO),
    "a.dcm": (lambda path: dicom(path, CASES, NumberOfFrames=10**9), "1,000,000 frames"),
    "wide.dcm": (lambda path: dicom(path, CASES[0], Rows=SIDE, Columns=SIDE), RATIO),
    "a.h5": (unwritten, RATIO),
    "chunks.h5": (lambda path: unwritten(path, chunks=(1, 64, 64)), RATIO),
    "axes.h5": (lost_axes, "number of axes"),
    "v5.mat": (lambda path: old_matlab(path, CASES[0], (6, 7)), "do not agree"),
    "cells.mat": (lambda path: old_matlab(path, cell(CASES[0]), (1, 1)), "do not agree"),
    "v73.mat": (lambda path: (mat73(path), unwritten(path)), RATIO),
}
ARRAY_COMMANDS = (
    "fit {} cases.npy --measured -o out.npz",
    "fit cases.npy --signal {} --measured -o out.npz",
    "fit cases.npy cases.npy --read-noise {} -o out.npz",
    "score w.npz {}",
    "evaluate cases.npy {} --measured",
    "scan {} --psf psf.npy -o out",
    "scan cube.npy --psf {} -o out",
    "scan cube.npy --psf psf.npy --angles {} -o out",
    "anomalies {} -o out",
    "anomalies image.npy --target {} -o out",
    "fuse {} image.npy -o out.tif",
    "simulate field --like {} -o out.npy",
)
TABLE_COMMANDS = (
    "roc {}",
    "evaluate cases.npy cases.npy --measured --groups {}",
    "scan cube.npy --psf psf.npy --angles {} -o out",
)
OTHERS = {
    **{command.format("bytes.csv"): "the limit is 256 MiB" for command in TABLE_COMMANDS},
    **{command.format("cells.csv"): "10,000,000 cells" for command in TABLE_COMMANDS},
    "roc columns.csv": "1,000 columns",
    "score w.npz bomb.fits.gz": RATIO,
    "score template.npz cases.npy": RATIO,
    "score description.npz cases.npy": "not an observer file",
}


def write_inputs():
    rng = np.random.default_rng(0)
    np.save("cases.npy", CASES)
    np.save("cube.npy", rng.normal(100, 1, (5, 31, 31)))
    np.save("image.npy", rng.normal(100, 1, (128, 128)))
    np.save("psf.npy", np.exp(-((np.indices((15, 15)) - 7) ** 2).sum(axis=0) / 4))
    prewhiten.fit(CASES, CASES + 1.0, read_noise=1).save("w.npz")
    for name, (write, _) in CLAIMS.items():
        write(name)
    for member in ("template", "description"):
        observer(f"{member}.npz", member)
    Path("bomb.fits.gz").write_bytes(gzip.compress(fits_claim()) + gzip.compress(ZEROS) * 1600)
    Path("columns.csv").write_text("truth" + "".join(f",s{n}" for n in range(2000)) + "\n0\n1\n")
    Path("cells.csv").write_text("truth,group,score\n" + "0,1,1\n" * 7_000_000)
    Path("bytes.csv").write_text("truth,score\n")
    os.truncate("bytes.csv", 1 << 36)  # it takes no room on disk


@pytest.fixture(scope="module")
def endings(tmp_path_factory):
    """The exit status and the message of every command, from one capped process."""
    lines = [*(command.format(name) for name in CLAIMS for command in ARRAY_COMMANDS), *OTHERS]
    with chdir(tmp_path_factory.mktemp("claims")):
        write_inputs()
        done = subprocess.run(
            [sys.executable, Path(__file__).with_name("capped.py")],
            input="\n".join(lines),
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # each thread reserves address space
            capture_output=True,
            text=True,
        )
        for name in ("bytes.csv", "cells.csv"):
            Path(name).unlink()
        assert (done.returncode, done.stderr) == (0, "")
        assert not [*Path().glob("out*")]
    return json.loads(done.stdout)


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def check_ending(ending, cause):
    status, message = ending
    assert status == 2, message
    assert re.fullmatch(f"Error: .*({cause}).*\n", message)


class TestSizes:
    @pytest.mark.parametrize("name", CLAIMS)
    def test_every_command_refuses_an_absurd_claim_for_its_cause(self, endings, name):
        for command in ARRAY_COMMANDS:
            check_ending(endings[command.format(name)], f"{name}.*({CLAIMS[name][1]})")

    @pytest.mark.parametrize("command", OTHERS)
    def test_tables_observers_and_bombs(self, endings, command):
        check_ending(endings[command], OTHERS[command])

    @pytest.mark.parametrize(
        ("name", "write"),
        [
            ("a.npz", np.savez_compressed),
            ("a.fits.gz", fits.writeto),
            ("a.fits.bz2", fits.writeto),
            ("a.dcm", lambda path, values: dicom(path, values, uid.DeflatedExplicitVRLittleEndian)),
            ("a.mat", lambda path, values: mat5(path, cases=values)),
            ("cell.mat", lambda path, values: mat5(path, cases=cell(values))),
        ],
    )
    def test_only_a_large_array_must_pack_plausibly(self, monkeypatch, name, write):
        write(name, ZEROS)
        assert read_floats(name, "")[1].size == ZEROS.size
        monkeypatch.setattr(limits, "_ALWAYS_ALLOWED", ZEROS.nbytes // 2)
        with pytest.raises(InputError, match=RATIO):
            read_floats(name, "")

    def test_a_packed_file_must_fit_in_memory_and_a_plain_one_need_not(self, monkeypatch):
        np.savez("a.npz", CASES)
        np.save("a.npy", CASES)
        monkeypatch.setattr(os, "sysconf", lambda _: 10)
        assert np.array_equal(read_floats("a.npy", "")[1], CASES)
        with pytest.raises(InputError, match="more data than fits in memory"):
            read_floats("a.npz", "")

    def test_files_in_a_folder(self, monkeypatch):
        for index, case in enumerate(CASES):
            np.save(f"{index}.npy", case)
        monkeypatch.setattr(folders, "_MOST_FILES", len(CASES))
        assert np.array_equal(read_floats(".", "")[1], CASES)
        Path("notes.txt").touch()
        with pytest.raises(InputError, match="more than 12 files"):
            read_floats(".", "")


def raw_data(path, target):
    metaimage(path, CASES, target)


def raw_list(path, target):
    metaimage(path, CASES, f"LIST 3D\n{target}")


def linked(path, target):
    with h5py.File(path, "w") as file:
        file["cases"] = h5py.ExternalLink(target, "scans/cases")


def virtual(path, target):
    layout = h5py.VirtualLayout(CASES.shape, CASES.dtype)
    layout[...] = h5py.VirtualSource(target, "scans/cases", CASES.shape)
    with h5py.File(path, "w") as file:
        file.create_virtual_dataset("cases", layout)


def vrt(source):
    rows, columns = CASES.shape[1:]
    return (
        f'<VRTDataset rasterXSize="{columns}" rasterYSize="{rows}"><VRTRasterBand band="1" '
        f'dataType="UInt16"><SimpleSource><SourceFilename>{source}</SourceFilename>'
        "</SimpleSource></VRTRasterBand></VRTDataset>"
    )


class TestOtherFiles:
    @pytest.fixture(autouse=True)
    def _private_files(self, _in_own_folder):
        for folder in ("private", "given", "given/inner", "given/.keys"):
            Path(folder).mkdir()
            CASES.tofile(f"{folder}/values.raw")
            hdf5(f"{folder}/values.h5", CASES)
        write_raster("private/values.tif", CASES[0], PLACE)
        Path("given/link").symlink_to("../private")

    @pytest.mark.parametrize(
        ("source", "write", "target"),
        [
            ("given/a.mhd", raw_data, "values.raw"),
            ("given/a.mhd", raw_list, "values.raw"),
            ("given/a.h5:cases", linked, "values.h5"),
            ("given/a.h5", virtual, "values.h5"),
        ],
    )
    def test_only_those_in_its_own_folder_are_read(self, source, write, target):
        path = source.partition(":")[0]
        for folder in ("", "./", "inner/"):
            write(path, folder + target)
            assert np.array_equal(read_floats(source, "")[1], CASES)
        for folder in ("../private/", f"{Path.cwd()}/private/", "link/", ".keys/"):
            write(path, folder + target)
            with pytest.raises(InputError, match="hidden or outside its own folder"):
                read_floats(source, "")

    def test_a_header_may_be_linked_together_with_its_data(self):
        raw_data("private/a.mhd", "values.raw")
        Path("given/values.raw").unlink()
        for name in ("a.mhd", "values.raw"):
            Path("given", name).symlink_to(f"../private/{name}")
        assert np.array_equal(read_floats("given/a.mhd", "")[1], CASES)

    @pytest.mark.parametrize(
        ("header", "write", "data"),
        [("a.mhd", raw_data, "values.raw"), ("a.h5", virtual, "values.h5")],
    )
    @pytest.mark.parametrize("keeps_suffix", [True, False])
    def test_data_under_version_control(self, header, write, data, keeps_suffix):
        """git-annex keeps suffixes, and may leave a small header in place. DVC does neither."""
        write(f"given/{header}", data)
        for number, name in enumerate([data] if keeps_suffix else [data, header]):
            kept = Path(f".store/{number}", name if keeps_suffix else "0f3a").absolute()
            kept.parent.mkdir(parents=True)
            Path("given", name).rename(kept)
            Path("given", name).symlink_to(kept)
        assert np.array_equal(read_floats(f"given/{header}", "")[1], CASES)

    def test_but_no_link_to_any_other_file(self):
        Path("private/values.raw").rename("private/letter")
        Path("given/a.raw").symlink_to("../private/letter")
        raw_data("given/inner/a.mhd", "a.raw")
        Path("given/a.mhd").symlink_to("inner/a.mhd")
        with pytest.raises(InputError, match="outside its own folder"):
            read_floats("given/a.mhd", "")

    @pytest.mark.parametrize("write", [linked, virtual])
    @pytest.mark.parametrize("folder", ["{}/gone", "given"])
    def test_hdf5_files_are_sought_where_the_library_seeks_them(self, write, folder):
        write("given/a.h5", f"{folder.format(Path.cwd())}/values.h5")
        assert np.array_equal(read_floats("given/a.h5:cases", "")[1], CASES)

    def test_nor_through_a_matlab_file(self):
        mat73("given/a.mat")
        with h5py.File("given/a.mat", "a") as file:
            file["cases"] = h5py.ExternalLink("../private/values.h5", "scans/cases")
        with pytest.raises(InputError, match="outside its own folder"):
            read_floats("given/a.mat", "")

    def test_raw_files_behind_a_dataset(self):
        with h5py.File("given/a.h5", "w") as file:
            raw = [("private/values.raw", 0, CASES.nbytes)]
            file.create_dataset("cases", CASES.shape, CASES.dtype, external=raw)
        with pytest.raises(InputError, match="raw files, which are never read"):
            read_floats("given/a.h5", "")

    def test_parts_of_an_ome_tiff(self):
        tifffile.imwrite("given/a.tif", CASES[0], ome=True)
        part = '<TiffData><UUID FileName="../private/values.tif">urn:uuid:1</UUID></TiffData>'
        description = re.sub("<TiffData[^>]*/>", part, tifffile.tiffcomment("given/a.tif"))
        tifffile.tiffcomment("given/a.tif", description)
        with pytest.raises(InputError, match="outside its own folder"):
            read_floats("given/a.tif", "")

    @pytest.mark.parametrize("name", ["a.vrt", "a.tif", "a.jp2", "a.img", "a.png", "a"])
    def test_a_virtual_raster_under_any_name(self, name):
        Path("given", name).write_text(vrt(Path("private/values.tif").absolute()))
        with pytest.raises(InputError, match=f"given/{name}"):
            open_raster(f"given/{name}")

    def test_nor_as_the_mask_of_a_sound_one(self):
        write_raster("given/a.tif", CASES[1], PLACE)
        Path("given/a.tif.msk").write_text(vrt(Path("private/values.tif").absolute()))
        with pytest.raises(InputError, match=r"a\.tif\.msk"):
            open_raster("given/a.tif")

    def test_nor_as_its_overviews(self, rng):
        """They would be read to tell a fourth band from alpha, and this one looks like alpha."""
        shape = {"width": 256, "height": 256, "count": 4, "dtype": "uint8"}
        with rasterio.open("given/a.tif", "w", transform=rasterio.Affine.scale(2), **shape) as file:
            file.write(rng.integers(1, 255, (4, 256, 256), np.uint8))
        bands = "".join(f'<VRTRasterBand band="{n}" dataType="Byte"/>' for n in range(1, 5))
        overviews = f'<VRTDataset rasterXSize="64" rasterYSize="64">{bands}</VRTDataset>'
        Path("given/a.tif.ovr").write_text(overviews)
        assert open_raster("given/a.tif").shape[0] == 4
