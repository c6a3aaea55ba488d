"""What a file may ask of us: how much memory, and which other files."""

import io
import math
import os
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

from prewhiten.errors import InputError

__all__ = [
    "beside",
    "inflated",
    "require_likely",
    "require_memory",
    "require_room",
    "too_large",
    "unpacked",
]

_ALWAYS_ALLOWED = 512 << 20  # bytes, however small the file
_GREATEST_RATIO = 800  # measured images pack by 2 or 3, sparse counts by 750, and zeros by 1000
_PIECE = 1 << 20
_DATA_SUFFIXES = ".raw", ".zraw", ".h5", ".hdf5", ".nxs", ".tif", ".tiff"


def require_likely(name: object, size: int, packed: int) -> None:
    """Refuse `size` bytes of values that are said to come from a file of `packed` bytes."""
    if size > max(_ALWAYS_ALLOWED, _GREATEST_RATIO * packed):
        raise InputError(
            f"{name} claims {size:,} bytes of values from {packed:,} on disk, and the limit is "
            f"{_GREATEST_RATIO} to 1. If it is not damaged, save it uncompressed."
        )


def require_memory(name: object, size: int) -> None:
    """The system grants more memory than it has, and kills the process that then fills it."""
    if size > os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"):
        raise too_large(name)


def too_large(name: object) -> InputError:
    return InputError(
        f"{name} claims more data than fits in memory. If it is whole, save it as .npy or "
        "uncompressed FITS, which are read block by block."
    )


def require_room(path: Path, shape: Sequence[int], value_bytes: int) -> None:
    """Check an array that the file announces, before it is unpacked into memory."""
    size = math.prod(map(int, shape)) * value_bytes
    require_likely(path, size, path.stat().st_size)
    require_memory(path, size)


def unpacked(path: Path, stream: io.BufferedIOBase) -> io.BytesIO:
    """All that a decompressing stream holds. Only its end tells its size, and its checksum."""
    content = io.BytesIO()
    while content.write(stream.read(_PIECE)):
        require_likely(path, content.tell(), os.lseek(stream.fileno(), 0, os.SEEK_CUR))
        require_memory(path, content.tell())
    content.seek(0)
    return content


def inflated(path: Path, stream: IO[bytes], window_bits: int) -> Iterator[bytes]:
    """The pieces of a deflate stream, up to its end and its checksum."""
    unpacker, size = zlib.decompressobj(window_bits), 0
    while not unpacker.eof:
        if not (packed := stream.read(_PIECE // 64)):  # it unpacks to at most 17 MB
            raise EOFError("its compressed data stops early")
        size += len(piece := unpacker.decompress(packed))
        require_likely(path, size, stream.tell())
        require_memory(path, size)
        yield piece


def beside(path: Path, name: str) -> Path:
    """The file that `path` refers to. Reading any other could put private data in a result."""
    other = path.parent / name
    # An unpacked archive can hold symbolic links, and a home folder holds hidden keys.
    target, folder, own = other.resolve(), path.parent.resolve(), path.resolve()
    if not (
        _lies_in(target, folder)
        or _lies_in(target, own.parent)
        or (_lies_in(other.parent.resolve() / other.name, folder) and _is_kept(target, folder, own))
    ):
        raise InputError(
            f"{path} refers to {name!r:.200}, which is hidden or outside its own folder, and so is "
            "never read. Put that file beside it, and refer to it by its name alone."
        )
    if not os.path.isfile(other):  # noqa: PTH113 (it does not raise for a name that is too long)
        raise InputError(
            f"{path} keeps its values in {other!s:.500}, which does not exist; copy that file too."
        )
    return other


def _lies_in(file: Path, folder: Path) -> bool:
    """At any depth, with no hidden name on the way."""
    return file.is_relative_to(folder) and not any(
        step.startswith(".") for step in file.relative_to(folder).parts
    )


def _is_kept(target: Path, folder: Path, header: Path) -> bool:
    """Whether a link in `folder` leads to its data, as those of git-annex and DVC do.

    It must be named as image data is, or share with its `header` a store apart from that folder.
    """
    store = Path(os.path.commonpath([target, header]))
    is_stored = not folder.is_relative_to(store) and _lies_in(target, store)
    return is_stored or target.suffix.lower() in _DATA_SUFFIXES
