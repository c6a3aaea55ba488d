"""Reading a folder's files without parsing the same header thousands of times.

A file that equals the one before it in all but its values has its layout too.
"""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from prewhiten.io.formats import read_file
from prewhiten.io.formats.values import DescribedArray
from prewhiten.io.lazy import FileArray
from prewhiten.io.stored import Stored
from prewhiten.progress import track

__all__ = ["read_each"]

_MOST_COMPARED = 1 << 20  # bytes; more than that are other arrays, which will differ


def read_each(paths: Sequence[str], wanted: str | None) -> Iterator[Stored]:
    """As `read_file` on each."""
    model, here = None, "" if Path(paths[0]).is_absolute() else f"{Path.cwd()}{os.sep}"
    for path in track(paths, "Opening"):
        if model and model.matches(path):
            yield model.applied(f"{path}:{wanted}" if wanted else path, here + path)
        else:
            yield (stored := read_file(Path(path), wanted))
            values = stored.values
            model = _Model(stored, values) if isinstance(values, DescribedArray) else None


class _Model:
    """The bytes around a file's values, and what its reader made of them."""

    def __init__(self, stored: Stored, values: DescribedArray) -> None:
        self._stored, self._values = stored, values
        self._end = values.first_byte + values.nbytes
        self._tail = Path(values.path).stat().st_size - self._end
        self._expected = None
        if values.first_byte + self._tail <= _MOST_COMPARED:
            self._mask = np.full(values.first_byte + self._tail, 255, np.uint8)
            for start, stop in values.incidental:
                skipped = values.nbytes * (start >= self._end)
                self._mask[start - skipped : stop - skipped] = 0
            self._expected = self._description(values.path)

    def matches(self, path: str) -> bool:
        return self._expected is not None and self._description(path) == self._expected

    def applied(self, name: str, path: str) -> Stored:
        like = self._values
        values = FileArray(like.shape, like.dtype, path, like.first_byte)
        return Stored(name, values, self._stored.scale, self._stored.offset)

    def _description(self, path: str | Path) -> bytes | None:
        """None for a file of another size."""
        file = os.open(path, os.O_RDONLY | os.O_NONBLOCK)  # a pipe would wait for a writer
        try:
            if os.fstat(file).st_size != self._end + self._tail:
                return None
            around = os.read(file, self._values.first_byte)
            if self._tail:
                around += os.pread(file, self._tail, self._end)
        finally:
            os.close(file)
        if self._values.incidental and len(around) == len(self._mask):
            return (np.frombuffer(around, np.uint8) & self._mask).tobytes()
        return around
