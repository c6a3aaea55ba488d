"""An array of real numbers as it is stored, with the name that messages call it by."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from prewhiten.arrays import Floats, shape_text
from prewhiten.errors import InputError
from prewhiten.native import is_readable

__all__ = ["Stored", "first_place"]


def first_place(mask: NDArray[np.bool_]) -> tuple[int, ...]:
    """The index of the first true element."""
    return tuple(int(index) for index in np.unravel_index(np.argmax(mask), mask.shape))


@dataclass(frozen=True, eq=False)
class Stored:
    """Values that stand for ``values * scale + offset``, in a type that the kernels read."""

    name: str
    values: NDArray[Any]
    scale: float = 1.0
    offset: float = 0.0
    files: tuple[str, ...] = ()  # for a folder: the file behind each index of the first axis

    @classmethod
    def of(cls, name: str, array: ArrayLike, scale: float = 1.0, offset: float = 0.0) -> Self:
        """Check an array. It is copied only for a rare precision, or to turn masks into NaN."""
        try:
            given = np.ma.asanyarray(array) if _holds_masks(array) else np.asanyarray(array)
        except ValueError as error:
            raise InputError(
                f"{name} holds cases of different shapes; give them all the same shape."
            ) from error
        values = np.asarray(given)
        if values.dtype.kind == "c":
            raise InputError(f"{name} holds complex numbers; give intensities, such as abs(z)**2.")
        if values.dtype.kind not in "biuf":
            raise InputError(f"{name} holds {values.dtype} values; give an array of real numbers.")
        if values.size == 0:
            raise InputError(f"{name} is empty ({shape_text(values.shape)}); give it some data.")
        if np.ma.is_masked(given):
            values = np.where(np.ma.getmaskarray(given), np.float32(np.nan), values)
        if values.dtype.kind == "b":
            values = values.view(np.uint8)
        elif not is_readable(values.dtype):
            values = values.astype(np.float32 if values.itemsize == 2 else np.float64)
        return cls(name, values, scale, offset)

    @property
    def is_scaled(self) -> bool:
        return (self.scale, self.offset) != (1, 0)

    def physical(self, part: NDArray[Any]) -> Floats:
        """What `part`, which was cut from `values`, stands for, as a new array."""
        floats = part.astype(np.float64, order="C")
        if self.is_scaled:
            floats *= self.scale
            floats += self.offset
        return floats


def _holds_masks(array: ArrayLike) -> bool:
    """NumPy would silently drop the masks of a list of masked arrays."""
    return isinstance(array, list | tuple) and any(map(np.ma.isMaskedArray, array))
