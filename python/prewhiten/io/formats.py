"""One array from one file: .npy, .npz or FITS. Plain arrays are left on disk."""

import io
import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from prewhiten.errors import InputError
from prewhiten.io.lazy import FileArray
from prewhiten.io.stored import Stored

__all__ = ["SUFFIXES", "has_known_suffix", "read_file"]


def _pick(path: Path, names: Sequence[str], wanted: str | None) -> int:
    """The index of the array to read, where a file can hold several."""
    if not names:
        raise InputError(f"{path} holds no image data; give a file with an array in it.")
    if wanted is None and len(names) == 1:
        return 0
    if wanted in names:
        return names.index(wanted)
    problem = f"holds {len(names)} arrays" if wanted is None else f"has no array {wanted!r}"
    raise InputError(
        f"{path} {problem}. Pick one of {', '.join(names)} by its name, as in {path}:{names[0]}"
    )


def _left_on_disk(stored: Stored, mapped: NDArray[Any], path: Path, first_byte: int) -> Stored:
    """Put off the choice between mapping and reading, if the checked values are the file's own."""
    values = stored.array()
    if not (values.flags.c_contiguous and np.may_share_memory(values, mapped)):
        return stored
    return replace(
        stored, values=FileArray(values.shape, values.dtype, path.absolute(), first_byte)
    )


def _read_npy(path: Path, name: str, wanted: str | None) -> Stored:
    if wanted is not None:
        raise InputError(f"{path} holds a single array; leave out ':{wanted}'.")
    mapped = np.lib.format.open_memmap(path, mode="r")
    return _left_on_disk(Stored.of(name, mapped), mapped, path, mapped.offset)


def _read_npz(path: Path, name: str, wanted: str | None) -> Stored:
    with path.open("rb") as stream, np.lib.npyio.NpzFile(stream) as archive:
        return Stored.of(name, archive[archive.files[_pick(path, archive.files, wanted)]])


def _read_fits(path: Path, name: str, wanted: str | None) -> Stored:
    from astropy.io import fits
    from astropy.utils.exceptions import AstropyWarning

    with warnings.catch_warnings(), _open_unpacked(path) as stream:
        # Real headers often bend the standard. Data that is cut short still raises below.
        warnings.simplefilter("ignore", AstropyWarning)
        with fits.open(stream, do_not_scale_image_data=True) as units:
            images = {str(n): unit for n, unit in enumerate(units) if unit.is_image and unit.shape}
            names, wanted = list(images), wanted and wanted.upper()
            if wanted not in images and (wanted or len(images) > 1):
                labels = [unit.name for unit in images.values()]
                names = labels if all(labels) and len(set(labels)) == len(labels) else names
            image = list(images.values())[_pick(path, names, wanted)]
            header, data = image.header.copy(), image.data
            if not _starts_as_fits(path) or isinstance(image, fits.CompImageHDU):
                return _fits_values(Stored.of(name, data), header)
            stored = _left_on_disk(Stored.of(name, data), data, path, image.fileinfo()["datLoc"])
            return _fits_values(stored, header)


def _starts_as_fits(path: Path) -> bool:
    """Astropy also unpacks a compressed file whose name does not say that it is one."""
    with path.open("rb") as stream:
        return stream.read(6) == b"SIMPLE"


def _open_unpacked(path: Path) -> BinaryIO:
    """Astropy would stop reading before a compressed file's checksum, and so miss any damage."""
    if packing := _PACKINGS.get(path.suffix.lower()):
        return io.BytesIO(import_module(packing).decompress(path.read_bytes()))
    return path.open("rb")


def _fits_values(stored: Stored, header: Any) -> Stored:
    scale, offset = float(header.get("BSCALE", 1)), float(header.get("BZERO", 0))
    is_integer = stored.values.dtype.kind in "iu"
    has_blanks = is_integer and "BLANK" in header and _holds(stored, header["BLANK"])
    is_uint64 = stored.values.dtype.kind == "i" and offset == 2**63  # too large for doubles
    if not (has_blanks or is_uint64):
        return replace(stored, scale=scale, offset=offset)
    raw = stored.array()
    data = raw.astype(np.uint64) + np.uint64(2**63) if is_uint64 else raw
    if has_blanks:
        data = np.ma.masked_array(data, raw == header["BLANK"])
    return Stored.of(stored.name, data, scale, 0.0 if is_uint64 else offset)


def _holds(stored: Stored, value: int) -> bool:
    size, step = math.prod(stored.values.shape), 1 << 20
    for start in range(0, size, step):
        run = np.empty(min(step, size - start), stored.values.dtype)
        stored.read_into(run, start)
        if (run == value).any():
            return True
    return False


_PACKINGS = {".gz": "gzip", ".bz2": "bz2"}
_READERS: dict[str, Callable[[Path, str, str | None], Stored]] = {
    ".npy": _read_npy,
    ".npz": _read_npz,
    **{fits + end: _read_fits for fits in (".fits", ".fit", ".fts") for end in ("", *_PACKINGS)},
    ".fz": _read_fits,
}
SUFFIXES = ".npy, .npz or .fits"


def has_known_suffix(path: Path) -> bool:
    return path.name.lower().endswith(tuple(_READERS))


def read_file(path: Path, wanted: str | None = None) -> Stored:
    """Read the file's one array, or the one named `wanted`."""
    if not has_known_suffix(path):
        raise InputError(f"{path} is not of a kind that can be read; give a {SUFFIXES} file.")
    if path.stat().st_size == 0:
        raise InputError(f"{path} is empty (0 bytes); copy or save it again.")
    suffix = next(suffix for suffix in _READERS if path.name.lower().endswith(suffix))
    try:
        return _READERS[suffix](path, str(path) if wanted is None else f"{path}:{wanted}", wanted)
    except (InputError, ModuleNotFoundError, PermissionError):
        raise
    except MemoryError as error:
        raise InputError(
            f"{path} claims more data than fits in memory. If it is whole, save it as .npy or "
            "uncompressed FITS, which are read block by block."
        ) from error
    except Exception as error:  # the libraries raise a dozen kinds for damaged files
        cause = " ".join(str(error).split()).rstrip(".")
        if "object" in cause.lower() and suffix in (".npy", ".npz"):
            raise InputError(
                f"{path} holds pickled Python objects, which are never loaded because they can "
                "run code. Save a plain numeric array instead."
            ) from error
        raise InputError(
            f"{path} is cut short, damaged or not a {suffix} file ({cause}). Copy or save it again."
        ) from error
