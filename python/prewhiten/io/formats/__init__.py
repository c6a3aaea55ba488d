"""One array from one file. Each format has a module, which is imported when a file needs it."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from prewhiten.errors import InputError
from prewhiten.io.formats.failures import reading

if TYPE_CHECKING:  # telling files by their names need not load the C library
    from prewhiten.io.stored import Stored

__all__ = ["KINDS", "has_known_suffix", "is_dicom", "kind_of", "read_file"]

# In lower case, a kind is the name of its module, which has `read(path, name, wanted)`.
_SUFFIXES = {
    "NumPy": (".npy", ".npz"),
    "FITS": (
        *(fits + end for fits in (".fits", ".fit", ".fts") for end in ("", ".gz", ".bz2")),
        ".fz",
    ),
    "DICOM": (".dcm", ".dicom", ".ima"),
    "MetaImage": (".mhd", ".mha"),
    "NIfTI": (".nii", ".nii.gz"),
    "TIFF": (".tif", ".tiff"),
    "PNG": (".png",),
    "HDF5": (".h5", ".hdf5", ".hdf", ".he5"),
    "MATLAB": (".mat",),
}
_KIND_OF = {suffix: kind for kind, suffixes in _SUFFIXES.items() for suffix in suffixes}
KINDS = ".npy, .npz, .fits, DICOM, .mhd, .mha, .nii, .tif, .png, .h5 or .mat"


def kind_of(path: str | Path) -> str | None:
    """The format that the file's name announces."""
    stem, dot, last = str(path).lower().rpartition(".")
    return _KIND_OF.get(dot + last) or _KIND_OF.get(stem[stem.rfind(".") :] + dot + last)


def has_known_suffix(path: Path) -> bool:
    return kind_of(path) is not None


def is_dicom(path: str | Path) -> bool:
    """Scanners name their files IM0001 or by a UID, so only the content can tell."""
    if kind := kind_of(path):
        return kind == "DICOM"
    if not (file := Path(path)).is_file():
        return False
    with file.open("rb") as stream:
        return stream.read(132)[128:] == b"DICM"


def read_file(path: Path, wanted: str | None = None) -> Stored:
    """Read the file's one array, or the one named `wanted`."""
    kind = kind_of(path) or ("DICOM" if is_dicom(path) else None)
    if kind is None:
        advice = "the .mhd header that describes it" if path.suffix == ".raw" else f"a {KINDS} file"
        raise InputError(f"{path} is not of a kind that can be read; give {advice}.")
    reader = import_module(f"{__name__}.{kind.lower()}")
    with reading(path, path.suffix.lower() if kind == "NumPy" else kind):
        stored: Stored = reader.read(path, f"{path}:{wanted}" if wanted else str(path), wanted)
    return stored
