"""Arrays whose values stay on disk until a run of them is asked for."""

import math
import os
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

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
        room, place = run.view(np.uint8), self.first_byte + start * self.dtype.itemsize
        try:
            descriptor = os.open(self.path, os.O_RDONLY)
            try:
                while room.size and (count := os.preadv(descriptor, [room.data], place)):
                    room, place = room[count:], place + count
            finally:
                os.close(descriptor)
        except OSError as error:
            raise InputError(
                f"{self.path} cannot be read ({error.strerror}); it must stay in place, and be "
                "visible to every process that reads it."
            ) from error
        if room.size:
            raise InputError(f"{self.path} was cut short while in use; copy or save it again.")

    def load(self) -> NDArray[Any]:
        return np.asarray(np.memmap(self.path, self.dtype, "r", self.first_byte, self.shape))
