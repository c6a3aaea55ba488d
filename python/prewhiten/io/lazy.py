"""Arrays whose values stay on disk until a run of them is asked for."""

import math
import os
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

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

    path: Path
    first_byte: int

    def read_into(self, run: NDArray[Any], start: int) -> None:
        self.read_rows(run[None], np.array([start]))

    def read_rows(self, rows: NDArray[Any], starts: Indices) -> None:
        """Fill each row of a contiguous matrix with the values from its start on."""
        places = self.first_byte + starts.astype(np.int64) * self.dtype.itemsize
        room, length = rows.reshape(-1).view(np.uint8).data, rows[0].nbytes
        try:
            with self.path.open("rb", buffering=0) as file:
                for row, place in enumerate(places.tolist()):
                    done, end = row * length, (row + 1) * length
                    while done < end:
                        count = os.preadv(file.fileno(), [room[done:end]], place)
                        if not count:
                            raise InputError(
                                f"{self.path} was cut short while in use; save it again."
                            )
                        done, place = done + count, place + count
        except OSError as error:
            raise self._unreadable(error) from error

    def _unreadable(self, error: OSError) -> InputError:
        return InputError(
            f"{self.path} cannot be read ({error.strerror}); it must stay in place, and be visible "
            "to every process that reads it."
        )

    def load(self) -> NDArray[Any]:
        try:
            return np.asarray(np.memmap(self.path, self.dtype, "r", self.first_byte, self.shape))
        except OSError as error:
            raise self._unreadable(error) from error
