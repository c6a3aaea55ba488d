"""Arrays whose values stay on disk until a run of them is asked for."""

import math
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from prewhiten import native
from prewhiten.arrays import Indices
from prewhiten.errors import InputError

__all__ = ["FileArray", "LazyArray"]


@dataclass(frozen=True, eq=False)
class LazyArray(ABC):
    """Has an array's shape and type. Its values count in C order."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def reshape(self, shape: tuple[int, ...]) -> Self:
        return replace(self, shape=shape)

    @abstractmethod
    def read_into(self, run: NDArray[Any], start: int) -> None:
        """Fill the flat array `run`, of this type, with the values from number `start` on."""

    @abstractmethod
    def load(self) -> NDArray[Any]:
        """All the values."""


@dataclass(frozen=True, eq=False)
class FileArray(LazyArray):
    """Values that follow one another in a file. Unlike mapped ones, they leave no pages in use."""

    path: str | Path
    first_byte: int

    def read_into(self, run: NDArray[Any], start: int) -> None:
        rest, place = run.view(np.uint8).data, self.first_byte + start * self.dtype.itemsize
        with self._opened() as file:
            while rest:  # one call reads at most 2 GiB
                if not (count := os.preadv(file, [rest], place)):
                    raise EOFError
                rest, place = rest[count:], place + count

    def read_rows(self, engine: native.Engine, rows: NDArray[Any], starts: Indices) -> None:
        """Fill each row of a contiguous matrix with the values from its start on."""
        places = self.first_byte + starts.astype(np.int64) * self.dtype.itemsize
        with self._opened() as file:
            native.read_rows(engine, file, places, rows)

    def load(self) -> NDArray[Any]:
        with self._opened() as file, open(file, "rb", closefd=False) as stream:
            if os.fstat(file).st_size < self.first_byte + self.nbytes:
                raise EOFError
            return np.asarray(np.memmap(stream, self.dtype, "r", self.first_byte, self.shape))

    @contextmanager
    def _opened(self) -> Iterator[int]:
        try:
            file = os.open(self.path, os.O_RDONLY)
            try:
                yield file
            finally:
                os.close(file)
        except EOFError:
            raise InputError(f"{self.path} was cut short while in use; save it again.") from None
        except OSError as error:
            raise InputError(
                f"{self.path} cannot be read ({error.strerror}); it must stay in place, and be "
                "visible to every process that reads it."
            ) from error
