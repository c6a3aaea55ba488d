"""An array of real numbers as it is stored, with the name that messages call it by."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from prewhiten.arrays import Floats, shape_text
from prewhiten.errors import InputError
from prewhiten.io.lazy import FileArray, LazyArray
from prewhiten.native import is_readable

__all__ = ["Stored", "first_place", "physical"]


def first_place(mask: NDArray[np.bool_]) -> tuple[int, ...]:
    """The index of the first true element."""
    return tuple(int(index) for index in np.unravel_index(np.argmax(mask), mask.shape))


def physical(stored: NDArray[Any], scale: float, offset: float) -> Floats:
    """What stored values stand for, as a new array."""
    with np.errstate(invalid="ignore", over="ignore"):  # callers look for what is not finite
        floats = stored.astype(np.float64, order="C")
        if (scale, offset) != (1, 0):
            floats *= scale
            floats += offset
    return floats


@dataclass(frozen=True, eq=False)
class Stored:
    """Values that stand for ``values * scale + offset``, in a type that the kernels read."""

    name: str
    values: NDArray[Any] | LazyArray
    scale: float = 1.0
    offset: float = 0.0
    files: tuple[str, ...] = ()  # for a folder: the file behind each index of the first axis
    mapping: FileArray | None = None  # what resident values are a map of

    @classmethod
    def of(cls, name: str, array: ArrayLike, scale: float = 1.0, offset: float = 0.0) -> Self:
        """Check an array. It is copied only for a rare precision, or to turn masks into NaN."""
        if type(array) is np.ndarray and array.size and is_readable(array.dtype):
            return cls(name, array, scale, offset)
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
    def is_resident(self) -> bool:
        """Whether the values are in memory, or mapped to it."""
        return isinstance(self.values, np.ndarray)

    def array(self) -> NDArray[Any]:
        """The values, loaded if they are not yet."""
        return self.values if isinstance(self.values, np.ndarray) else self.values.load()

    def resident(self) -> Self:
        mapping = self.values if isinstance(self.values, FileArray) else self.mapping
        return replace(self, values=self.array(), mapping=mapping)

    def __reduce__(self) -> tuple[Any, ...]:
        """A mapped file is pickled as its name, and is mapped again."""
        fields = self.name, self.mapping or self.values, self.scale, self.offset, self.files
        return (Stored.resident, (Stored(*fields),)) if self.mapping else (Stored, fields)

    def read_into(self, run: NDArray[Any], start: int) -> None:
        """Fill the flat array `run` with the stored values from number `start` on."""
        if isinstance(self.values, LazyArray):
            self.values.read_into(run, start)
        else:
            run[...] = self.values.reshape(-1)[start : start + run.size]

    def physical(self, part: NDArray[Any]) -> Floats:
        return physical(part, self.scale, self.offset)


def _holds_masks(array: ArrayLike) -> bool:
    """NumPy would silently drop the masks of a list of masked arrays."""
    return isinstance(array, list | tuple) and any(map(np.ma.isMaskedArray, array))
