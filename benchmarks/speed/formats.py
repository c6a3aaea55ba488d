"""`Observer.score` on 16-bit files in process, against each format's own library and NumPy.

Files are in the page cache.
"""

from functools import partial
from pathlib import Path

import h5py
import nibabel
import numpy as np
import pydicom
import scipy.io
import SimpleITK
import tifffile
from astropy.io import fits
from PIL import Image

import prewhiten
from speed.inputs import describe, measured
from speed.timing import Rival, comparison_table, require_close

SHAPES = ((20, 29, 31), (2000, 95, 97))


def write_dicom(path, case):
    dataset, number = pydicom.Dataset(), int(path.stem)
    dataset.SOPClassUID, dataset.SeriesInstanceUID = pydicom.uid.CTImageStorage, "1.2.3"
    dataset.ImagePositionPatient = [0, 0, number]
    dataset.ImageOrientationPatient = [1, 0, 0, 0, 1, 0]
    dataset.set_pixel_data(case, "MONOCHROME2", 16)
    dataset.save_as(path, enforce_file_format=True)


def write_hdf5(path, cases):
    with h5py.File(path, "w") as file:
        file["cases"] = cases


def read_hdf5(path):
    with h5py.File(path) as file:
        return file["cases"][()]


def write_nifti(path, cases):
    nibabel.save(nibabel.Nifti1Image(cases.T, np.eye(4)), path)


def read_nifti(path):
    return np.asarray(nibabel.load(path).dataobj).T


# Each suffix's library, writer and reader.
FILES = {
    ".npy": ("NumPy", np.save, partial(np.load, mmap_mode="r")),
    ".npz": ("NumPy", np.savez, lambda path: np.load(path)["arr_0"]),
    ".fits": ("Astropy", fits.writeto, fits.getdata),
    ".tif": ("tifffile", tifffile.imwrite, tifffile.imread),
    ".h5": ("h5py", write_hdf5, read_hdf5),
    ".nii": ("NiBabel", write_nifti, read_nifti),
    ".nii.gz": ("NiBabel", write_nifti, read_nifti),
    ".mha": (
        "SimpleITK",
        lambda path, cases: SimpleITK.WriteImage(SimpleITK.GetImageFromArray(cases), path),
        lambda path: SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(path)),
    ),
    ".mat": (
        "SciPy",
        lambda path, cases: scipy.io.savemat(path, {"cases": np.moveaxis(cases, 0, -1)}),
        lambda path: np.moveaxis(scipy.io.loadmat(path)["cases"], -1, 0),
    ),
}
FOLDERS = {
    ".fits": FILES[".fits"],
    ".tif": FILES[".tif"],
    ".png": ("Pillow", lambda path, case: Image.fromarray(case).save(path), Image.open),
    ".dcm": ("pydicom", write_dicom, pydicom.pixels.pixel_array),
}


def score_file(read, path, template):
    return np.einsum("kij,ij->k", read(path), template)


def score_folder(read, folder, template):
    return [np.vdot(np.asarray(read(path)), template) for path in sorted(folder.iterdir())]


def time_formats(watch, shape):
    absent, present = (np.uint16(3000 + 100 * one) for one in measured(shape))
    observer = prewhiten.fit(absent, present, measured=True, observer="npw")

    def compare(form, path, library, theirs):
        ours = partial(observer.score, path, threads=watch.threads)
        rivals = [Rival(partial(theirs, path, observer.template), 1)]
        require_close(form, *watch.compare(form, describe(shape), ours, library, rivals), 1e-10)

    for suffix, (library, write, read) in FILES.items():
        write(path := Path(f"{shape[0]}{suffix}"), present)
        compare(f"`{suffix}`", path, library, partial(score_file, read))
    for suffix, (library, write, read) in FOLDERS.items():
        (folder := Path(f"{shape[0]}-{suffix[1:]}")).mkdir()
        for index, case in enumerate(present):
            write(folder / f"{index:05}{suffix}", case)
        compare(f"Folder of `{suffix}`", folder, library, partial(score_folder, read))


def run(watch):
    comparison_table()
    for shape in SHAPES:
        time_formats(watch, shape)
