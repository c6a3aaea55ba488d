"""The same numbers in any format are the same cases, and a bad file gets one message."""

import shutil
import subprocess
import sys
import zlib
from pathlib import Path

import h5py
import numpy as np
import pydicom
import pytest
import SimpleITK
import tifffile
from click.testing import CliRunner
from PIL import Image
from pydicom import uid

import prewhiten
from file_writers import (
    BYTES,
    CASES,
    SEQUENCES,
    STACK_WRITERS,
    WRITERS,
    as_matlab,
    dicom,
    hdf5,
    item,
    mat5,
    mat73,
    metaimage,
    nifti,
    png,
    pydicom_sample,
    series,
)
from prewhiten.cli import main
from prewhiten.io.lazy import FileArray
from prewhiten.io.sources import read, read_floats


@pytest.fixture(autouse=True)
def _in_a_quiet_folder(tmp_path, monkeypatch, capfd, caplog):
    monkeypatch.chdir(tmp_path)
    yield
    assert capfd.readouterr() == ("", "")
    assert [r for r in caplog.get_records("call") if r.name != "pydicom"] == []  # that one is mute


def check(source, expected):
    np.testing.assert_array_equal(read_floats(source, "")[1], expected.astype(float), strict=True)


def refused(source, message):
    with pytest.raises(prewhiten.InputError, match=message) as caught:
        read(source, "")
    assert "\n" not in str(caught.value)


class TestEveryFormat:
    @pytest.mark.parametrize("name", WRITERS)
    @pytest.mark.parametrize("values", [CASES[0], CASES, SEQUENCES], ids=["2-D", "3-D", "4-D"])
    def test_axes(self, name, values):
        WRITERS[name](name, values)
        check(name, values)
        check(".", values)

    @pytest.mark.parametrize("name", WRITERS | STACK_WRITERS)
    def test_same_scores(self, name):
        (WRITERS | STACK_WRITERS)[name](name, CASES)
        observer = prewhiten.fit(CASES, signal=np.ones((6, 7)), read_noise=1)
        assert np.allclose(observer.score(name), observer.score(CASES), rtol=1e-14, atol=0)

    @pytest.mark.parametrize("name", [*WRITERS, "a.png"])
    def test_a_case_in_each_file(self, name):
        cases = SEQUENCES if name in WRITERS else CASES
        for index, case in enumerate(cases):
            WRITERS.get(name, png)(f"{index}{name}", case)
        check(".", cases)

    @pytest.mark.parametrize("name", ["a.nii", "a.tif", "imagej.tif", "a.h5", "big.hdf5"])
    def test_plain_values_stay_on_disk(self, name):
        WRITERS[name](name, CASES)
        assert isinstance(read(name, "").values, FileArray)

    @pytest.mark.parametrize("name", [*WRITERS, *STACK_WRITERS, "a.png"])
    def test_a_file_cut_anywhere_is_refused_or_still_right(self, name):
        values = CASES[0] if name == "a.png" else CASES
        (WRITERS | STACK_WRITERS).get(name, png)(name, values)
        whole = Path(name).read_bytes()
        for size in range(0, len(whole), len(whole) // 20):
            Path(name).write_bytes(whole[:size])
            try:
                check(name, values)
            except prewhiten.InputError:
                refused(name, f"^{name} ")

    @pytest.mark.parametrize("name", ["a.nii.gz", "a.png"])
    def test_checksums(self, name):
        WRITERS.get(name, png)(name, CASES[0])
        content = bytearray(Path(name).read_bytes())
        content[-40] ^= 1
        Path(name).write_bytes(content)
        refused(name, "damaged")

    def test_absurd_sizes(self):
        metaimage("a.mha", CASES, sizes=[10**5] * 3)
        nifti("a.nii", CASES, sizes=[32_000] * 4)
        nifti("a.nii.gz", CASES, sizes=[32_000] * 3)
        png("a.png", BYTES, size=(10**6, 10**6))
        dicom("a.dcm", CASES, Rows=65_000, Columns=65_000, NumberOfFrames=10**9)
        hdf5("a.h5", None, shape=[10**5] * 3, dtype="f8", chunks=True)
        tifffile.imwrite("a.tif", BYTES, metadata=None, compression="zlib")
        with tifffile.TiffFile("a.tif", mode="r+b") as file:
            for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
                file.pages[0].tags[tag].overwrite(10**7)
        for path in Path().iterdir():
            refused(path, "more data than fits|damaged")

    @pytest.mark.parametrize(
        ("name", "module", "package"),
        [
            ("a.dcm", "pydicom", "pydicom"),
            ("a.nii", "nibabel", "nibabel"),
            ("a.png", "PIL", "pillow"),
            ("v73.mat", "h5py", "h5py"),
        ],
    )
    def test_a_missing_package_is_named(self, monkeypatch, name, module, package):
        (WRITERS | STACK_WRITERS).get(name, png)(name, CASES[0])
        monkeypatch.setitem(sys.modules, module, None)
        for reader in ("dicom", "dicom_headers", "nifti", "png"):
            monkeypatch.delitem(sys.modules, f"prewhiten.io.formats.{reader}", raising=False)
        result = CliRunner().invoke(main, f"fit {name} {name} --measured -o w.npz")
        assert result.stderr.endswith(f"pip install {package}\n")

    def test_npy_needs_none_of_their_packages(self):
        np.save("a.npy", CASES)
        code = "import sys, prewhiten.io.sources as s; s.read('.', ''); print(*sys.modules)"
        loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
        packages = "PIL SimpleITK astropy h5py nibabel pydicom scipy tifffile"
        assert not set(packages.split()) & set(loaded)


class TestDicom:
    @pytest.mark.parametrize("name", ["{}.dcm", "IM{}", "1.2.840.{}"])
    def test_slices_go_by_position_with_their_own_scaling(self, rng, name):
        sagittal = [0, 1, 0, 0, 0, -1]  # the normal is -x
        stored = (CASES - 15_000.0).astype(np.int16)
        for index, number in enumerate(rng.permutation(12)):
            dicom(
                name.format(number),
                stored[index],
                InstanceNumber=int(number),
                ImageOrientationPatient=sagittal,
                ImagePositionPatient=[5 - index, 0, int(number)],
                RescaleSlope=(index + 1) / 4,
                RescaleIntercept=-index,
            )
        shutil.copy(pydicom_sample("dicomdirtests/DICOMDIR"), ".")
        shutil.copy(pydicom_sample("test-SR.dcm"), ".")
        Path("VERSION").write_text("3")
        png("preview.png", BYTES)
        index = np.arange(12)[:, None, None]
        check(".", stored * (index + 1) / 4 - index)
        assert len(read(".", "").files) == 12

    @pytest.mark.parametrize("clock", ["InstanceNumber", "AcquisitionNumber", "AcquisitionTime"])
    def test_repeats_at_a_position_go_by_time(self, clock):
        for index, case in enumerate(CASES):
            place, repeat = divmod(index, 4)
            position = [0, 0, f"{place - repeat * 1e-5:.5f}"]
            dicom(f"{99 - index}", case, ImagePositionPatient=position, **{clock: f"{10 + repeat}"})
        check(".", CASES)

    def test_enhanced_frames(self):
        frames = [
            item(
                PlanePositionSequence=[item(ImagePositionPatient=[0, -index, 0])],
                PixelValueTransformationSequence=[item(RescaleSlope=2, RescaleIntercept=index)],
            )
            for index in range(12)
        ]
        coronal = item(ImageOrientationPatient=[1, 0, 0, 0, 0, -1])
        dicom(
            "a.dcm",
            CASES,
            PerFrameFunctionalGroupsSequence=frames,
            SharedFunctionalGroupsSequence=[item(PlaneOrientationSequence=[coronal])],
        )
        check("a.dcm", (2 * CASES + np.arange(12)[:, None, None])[::-1])

    def test_several_series(self):
        series(SeriesNumber=3, SeriesDescription="FBP")
        series("B{}", SeriesNumber=10, RescaleIntercept=1)
        refused(".", r"2 DICOM series. Pick one of 3 \(FBP, 12 x 6 x 7\), 10 \(12 x 6 x 7\).*\.:3")
        refused(".:4", "no single series '4'")
        np.save("signal.npy", BYTES)
        for name in ("3", "FBP", "1.2.3"):
            check(f".:{name}", CASES)
        check(".:all", np.concatenate([CASES, CASES + 1]))

    def test_a_disc(self):
        Path("DICOM/S1").mkdir(parents=True)
        series("DICOM/S1/IM{}")
        refused(".", "give a folder inside it, such as DICOM")
        shutil.copy(pydicom_sample("dicomdirtests/DICOMDIR"), ".")
        check(".", CASES)
        refused("DICOMDIR", "give the folder")

    def test_a_slice_never_goes_missing_or_counts_twice(self):
        series()
        whole = Path("IM5").read_bytes()
        for size in range(132, len(whole), 23):
            Path("IM5").write_bytes(whole[:size])
            refused(".", "IM5 is cut short")
        for name in ("IM5", "IM5 (2)"):
            Path(name).write_bytes(whole)
        refused(".", r"IM5 \(2\) is a copy of IM5")

    def test_slices_that_do_not_belong(self):
        series()
        dicom("X", CASES[0])
        refused(".", "X has no valid ImagePositionPatient")
        turned = {"ImagePositionPatient": [0, 0, 0], "ImageOrientationPatient": [0, 1, 0, 0, 0, 1]}
        dicom("X", CASES[0], **turned)
        refused(".", "oriented differently")
        dicom("X", CASES[0], ImageType=["DERIVED", "SECONDARY", "LOCALIZER"], **turned)
        check(".:1.2.1", CASES)

    @pytest.mark.parametrize("name", ["CT_small.dcm", "MR_small_jp2klossless.dcm"])
    def test_scanners_files_agree_with_itk(self, name):
        path = pydicom_sample(name)
        check(path, SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(path))[0])

    def test_a_file_without_meta_information(self):
        dicom("a.dcm", CASES[0], uid.ImplicitVRLittleEndian)
        content = Path("a.dcm").read_bytes()
        Path("a.dcm").write_bytes(content[144 + int.from_bytes(content[140:144], "little") :])
        check("a.dcm", CASES[0])

    def test_a_missing_decoder_is_named(self):
        if pydicom.pixels.get_decoder(uid.JPEGLSLossless).is_available:
            pytest.skip("a JPEG-LS decoder is installed")
        path = pydicom_sample("MR_small_jpeg_ls_lossless.dcm")
        refused(path, "JPEG-LS Lossless.*pip install pylibjpeg pylibjpeg-libjpeg")


class TestMetaImage:
    @pytest.mark.parametrize(
        "data",
        [
            "s%02d.raw 1 12 1",
            "s%02d.raw",
            "s%.2d.raw 1 12 1",
            "LIST\n" + "\n".join(f"s{n:02}.raw" for n in range(1, 13)),
        ],
    )
    def test_a_file_for_each_slice(self, data):
        for number, case in enumerate(CASES, start=1):
            case.tofile(f"s{number:02}.raw")
        metaimage("a.mhd", CASES, data)
        check(".", CASES)
        Path("s07.raw").write_bytes(b"cut")
        refused(".", "cut short")
        Path("s07.raw").unlink()
        refused(".", "s07.raw, which does not exist")
        refused("s01.raw", "give the .mhd header")

    @pytest.mark.parametrize("data", ["s%d.raw 1 1 1", "LIST\ns1.raw"])
    def test_too_few_files(self, data):
        CASES[0].tofile("s1.raw")
        metaimage("a.mhd", CASES, data)
        refused("a.mhd", "names 1 data files, but its DimSize needs 12")

    def test_scaling(self):
        fields = {"ElementToIntensityFunctionSlope": 0.1, "ElementToIntensityFunctionOffset": -7}
        metaimage("a.mha", CASES[:1], **fields)
        check("a.mha", CASES[0] * 0.1 - 7)

    def test_compression(self):
        packed = zlib.compress(CASES.tobytes())
        metaimage("a.mhd", CASES, "a.zraw", CompressedData=True)
        Path("a.zraw").write_bytes(packed)
        check("a.mhd", CASES)
        for damaged in (CASES.tobytes(), packed[:500], zlib.compress(CASES[:6].tobytes())):
            Path("a.zraw").write_bytes(damaged)
            refused("a.mhd", "damaged")

    def test_the_ct_phantom_equals_its_raw_bytes(self, outside_data):
        folders = sorted((outside_data / "ct-phantom").glob("dose_*/signal_*"))
        assert len(folders) == 4
        for folder in folders:
            scans = [np.fromfile(file, "<i2") for file in sorted(folder.glob("*.raw"))]
            check(folder, np.reshape(scans, (10, 256, 256)))


class TestNifti:
    @pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
    def test_scaling_is_in_double_precision(self, name):
        nifti(name, CASES, 0.1, -1024)
        check(name, CASES * float(np.float32(0.1)) - 1024)

    def test_nan_stays_and_a_padded_image_is_an_image(self):
        image = np.where(BYTES > 99, np.nan, BYTES).astype(np.float32)
        nifti("a.nii", image[None])
        check("a.nii", image)


class TestPictures:
    @pytest.mark.parametrize("suffix", ["png", "tif"])
    @pytest.mark.parametrize("mode", ["L", "LA", "P", "RGB", "RGBA"])
    def test_colour_that_is_grey(self, suffix, mode):
        Image.fromarray(BYTES).convert(mode).save(f"a.{suffix}")
        check(f"a.{suffix}", BYTES)

    @pytest.mark.parametrize("suffix", ["png", "tif"])
    @pytest.mark.parametrize("mode", ["P", "RGB"])
    def test_true_colour(self, suffix, mode):
        Image.fromarray(np.dstack([BYTES, BYTES, ~BYTES])).convert(mode).save(f"a.{suffix}")
        refused(f"a.{suffix}", "is in colour")

    def test_pngs_that_would_be_misread(self):
        png("a.png", np.dstack([CASES[0]] * 3))
        refused("a.png", "16-bit greyscale")
        png("a.png", np.dstack([BYTES, BYTES]))
        refused("a.png", "transparent")
        png("a.png", BYTES, size=(7, 60))
        refused("a.png", "too little data for 60 x 7")

    def test_a_mask(self):
        Image.fromarray(BYTES > 99).save("a.png")
        check("a.png", BYTES > 99)

    def test_imagej_calibration(self):
        tifffile.imwrite("a.tif", CASES, imagej=True, metadata={"cf": 0, "c0": -32768, "c1": 1})
        check("a.tif", CASES - 32768.0)

    @pytest.mark.parametrize("compression", [None, "zlib"])
    def test_three_planes_from_tifffile_are_three_cases(self, compression):
        settings = {"photometric": "rgb", "planarconfig": "separate", "compression": compression}
        tifffile.imwrite("a.tif", CASES[:3], **settings)
        check("a.tif", CASES[:3])

    def test_thumbnails_and_several_series(self):
        tifffile.imwrite("a.tif", CASES)
        tifffile.imwrite("a.tif", BYTES[:5, :5], append=True, subfiletype=1)
        check("a.tif", CASES)
        tifffile.imwrite("a.tif", BYTES, append=True)
        refused("a.tif", r"0 \(12 x 6 x 7\), 1 \(6 x 7\)")
        check("a.tif:1", BYTES)


class TestHdf5:
    def test_one_of_several(self):
        hdf5("a.h5", CASES, "low dose/absent")
        hdf5("a.h5", [1.0, 2.0], "doses")
        check("a.h5", CASES)
        hdf5("a.h5", BYTES, "signal")
        refused("a.h5", r"absent \(12 x 6 x 7\), signal \(6 x 7\).* 'a.h5:low dose/absent'")
        refused("a.h5:low dose", "has no array 'low dose'")
        check("a.h5:/low dose/absent", CASES)
        check("a.h5:doses", np.array([1, 2]))

    def test_scaling_and_fill_value(self):
        fill = CASES[3, 2, 1]
        hdf5(
            "a.h5", CASES, attributes={"scale_factor": [0.1], "add_offset": -3, "_FillValue": fill}
        )
        check("a.h5", np.where(np.equal(CASES, fill), np.nan, CASES * 0.1 - 3))

    def test_a_link_to_another_file(self):
        hdf5("data.h5", CASES)
        with h5py.File("a.h5", "w") as file:
            file["cases"] = h5py.ExternalLink("data.h5", "scans/cases")
        check("a.h5:cases", CASES)

    def test_a_dataset_that_was_never_written(self):
        hdf5("a.h5", None, shape=CASES.shape, dtype="f8")
        refused("a.h5", "no values were written")


def test_matlab_cases_beside_a_string():
    """MATLAB saves strings, tables and dates as objects of class 17, which have no sizes."""

    def element(code, data):
        return np.uint32([code, len(data)]).tobytes() + data + bytes(-len(data) % 8)

    texts = b"".join(element(1, text) for text in (b"note", b"MCOS", b"string"))
    mat5("a.mat", absent=as_matlab(CASES))
    with Path("a.mat").open("ab") as stream:
        stream.write(element(14, element(6, np.uint32([17, 0]).tobytes()) + texts))
    check("a.mat", CASES)


@pytest.mark.parametrize("save", [mat5, mat73])
class TestMatlab:
    def test_one_of_several(self, save):
        save("a.mat", absent=as_matlab(CASES), dose=2.0, note="phantom")
        check("a.mat", CASES)
        save("a.mat", signal=BYTES, study={"absent": as_matlab(CASES), "dose": 2.0})
        refused("a.mat", r"signal \(6 x 7\), study.absent \(6 x 7 x 12\).*a.mat:signal")
        check("a.mat:study.absent", CASES)

    def test_cell_arrays(self, save):
        cells = np.empty(6, object)
        cells[:] = [*map(as_matlab, SEQUENCES)]
        save("a.mat", cases=cells)
        check("a.mat", SEQUENCES)
        cells[2] = BYTES
        save("a.mat", cases=cells)
        refused("a.mat", "cell array of images of one size")


class TestMixedFolders:
    def test_arrays_win_over_previews_and_settings(self):
        np.save("cases.npy", CASES)
        mat5("settings.mat", dose=1)
        for index, case in enumerate(CASES):
            png(f"{index}.png", case // 2)
        check(".", CASES)
        check(".:png", CASES // 2)

    def test_a_case_in_each_array_wins_over_previews_and_a_stray_file(self):
        tifffile.imwrite("flat.tif", BYTES)
        png("summary.png", BYTES)
        for index, case in enumerate(CASES):
            np.save(f"{index}.npy", case)
            png(f"{index}.png", BYTES)
        check(".", CASES)

    @pytest.mark.parametrize("masks", [1, 2])
    @pytest.mark.parametrize("kind", ["TIFF", "PNG", "MetaImage", "DICOM"])
    def test_masks_are_not_taken_for_the_cases(self, kind, masks):
        writers = {"TIFF": ("tif", tifffile.imwrite), "PNG": ("png", png)}
        suffix, write = writers.get(kind, ("mha", metaimage))
        if kind == "DICOM":
            series()
        else:
            for index, case in enumerate(CASES):
                write(f"{index}.{suffix}", case)
        for index in range(masks):
            np.save(f"mask{index}.npy", BYTES)
        refused(".", rf"several kinds: .*NumPy \({masks}\).*\.:{kind}")
        check(f".:{kind}", CASES)

    def test_a_mask_beside_one_file_of_cases(self):
        metaimage("cases.mha", CASES)
        np.save("mask.npy", BYTES)
        refused(".", "several kinds")

    def test_a_series_is_picked_by_number_beside_masks(self):
        series(SeriesNumber=3)
        np.savez("signal.npz", BYTES)
        np.save("mask.npy", CASES)
        check(".:3", CASES)

    def test_many_cases_win_over_single_files_and_their_previews(self):
        mat5("settings.mat", dose=1)
        for index, case in enumerate(CASES):
            tifffile.imwrite(f"{index}.tif", case)
            png(f"{index}.png", BYTES)
        check(".", CASES)

    def test_a_guess_is_refused(self):
        nifti("a.nii", CASES)
        hdf5("a.h5", SEQUENCES)
        refused(".", r"several kinds: HDF5 \(1\), NIfTI \(1\).*\.:HDF5")
        check(".:nifti", CASES)
