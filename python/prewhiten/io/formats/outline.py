"""Recognizing a file that is laid out like another, without parsing it."""

import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np

__all__ = ["Outline", "Span"]

Span = tuple[int, int]  # a first byte, and the one after the last

_MOST_COMPARED = 1 << 20  # bytes; more than that are other arrays, which will differ


class Outline:
    """A file's size, and all its bytes but its `values` and those that are `incidental`."""

    def __init__(self, path: str | Path, values: Span, incidental: Iterable[Span]) -> None:
        self._start, self._end = values
        self._tail = Path(path).stat().st_size - self._end
        self._mask = self.own = None
        if self._tail < 0 or self._start + self._tail > _MOST_COMPARED:
            return
        for start, stop in incidental:
            if self._mask is None:
                self._mask = np.full(self._start + self._tail, 255, np.uint8)
            skipped = self._end - self._start if start >= self._end else 0
            self._mask[start - skipped : stop - skipped] = 0
        self.own = self._around(path)
        self._expected = self.own and self._masked(self.own)

    def match(self, path: str | Path) -> bytes | None:
        """The bytes around the values of another file, if it has this outline."""
        around = self.own and self._around(path)
        return around if around and self._masked(around) == self._expected else None

    def _around(self, path: str | Path) -> bytes | None:
        file = os.open(path, os.O_RDONLY | os.O_NONBLOCK)  # a pipe would wait for a writer
        try:
            if os.fstat(file).st_size != self._end + self._tail:
                return None
            head = os.read(file, self._start)
            return head + os.pread(file, self._tail, self._end) if self._tail else head
        finally:
            os.close(file)

    def _masked(self, around: bytes) -> bytes:
        if self._mask is None:
            return around
        return (np.frombuffer(around, np.uint8) & self._mask).tobytes()
