""".npy and .npz files."""

import io
import math
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from prewhiten.errors import InputError
from prewhiten.io.formats.choice import pick, require_unnamed
from prewhiten.io.formats.values import on_disk, require_bytes
from prewhiten.io.limits import require_room
from prewhiten.io.stored import Stored

__all__ = ["Archive", "read"]

_LONGEST_HEADER = 1 << 14  # NumPy refuses more than 10,000 bytes, but only after reading them


class _Header(NamedTuple):
    shape: tuple[int, ...]
    is_fortran: bool
    dtype: np.dtype[Any]
    end: int


def read(path: Path, name: str, wanted: str | None) -> Stored:
    with path.open("rb") as stream:
        if not path.name.lower().endswith(".npy"):
            archive = Archive(path, stream)
            chosen = wanted if wanted in archive.names else pick(path, archive.shapes(), wanted)
            return Stored.of(name, archive.load(chosen))
        require_unnamed(path, wanted)
        shape, is_fortran, dtype, first_byte = _header(stream)
    _require_no_pickle(path, dtype)
    if is_fortran:
        return Stored.of(name, on_disk(name, path, dtype, shape[::-1], first_byte).array().T)
    return on_disk(name, path, dtype, shape, first_byte, incidental=())


class Archive:
    """An open .npz file. NumPy's own reader would allocate whatever a member claims."""

    def __init__(self, path: Path, stream: IO[bytes]) -> None:
        from zipfile import ZipFile  # slow to import, and .npy files do without it

        self._path, self._zip = path, ZipFile(stream)
        self.names = [name[:-4] for name in self._zip.namelist() if name.endswith(".npy")]

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """From the headers alone, since the arrays may be large."""
        return {name: self._header(name).shape for name in self.names}

    def load(self, name: str, most_bytes: float = math.inf) -> NDArray[Any]:
        shape, _, dtype, _ = self._header(name)
        _require_no_pickle(self._path, dtype)
        member = self._zip.getinfo(f"{name}.npy")
        require_bytes(math.prod(shape) * dtype.itemsize, member.file_size)
        if member.file_size > most_bytes:
            raise ValueError(f"{name} is too long")
        require_room(self._path, [member.file_size], 1)
        with self._zip.open(member) as stream:
            values: NDArray[Any] = npy.read_array(stream)
            if stream.read(1):  # the checksum is checked only at the end
                raise ValueError(f"{name} is longer than its header says")
        return values

    def _header(self, name: str) -> _Header:
        with self._zip.open(f"{name}.npy") as stream:
            return _header(stream)


def _header(stream: IO[bytes]) -> _Header:
    start = io.BytesIO(stream.read(_LONGEST_HEADER))
    is_first = npy.read_magic(start) == (1, 0)
    fields = (npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0)(start)
    return _Header(*fields, start.tell())


def _require_no_pickle(path: Path, dtype: np.dtype[Any]) -> None:
    if dtype.hasobject:
        raise InputError(
            f"{path} holds pickled Python objects, which are never loaded because they can "
            "run code. Save a plain numeric array instead."
        )
