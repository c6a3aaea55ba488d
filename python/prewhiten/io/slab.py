"""The same run of pixels from some cases: what one task works on."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from prewhiten import native
from prewhiten.arrays import Floats, Indices
from prewhiten.io.stored import physical

__all__ = ["Slab"]


@dataclass(frozen=True, eq=False)
class Slab:
    """The arguments of native.Cases. It may be a view of a larger array, but is pickled alone."""

    stored: NDArray[Any]
    chosen: Indices
    scale: float
    offset: float

    @cached_property
    def cases(self) -> native.Cases:
        return native.Cases(self.stored, self.chosen, self.scale, self.offset)

    def transposed(self, mean: Floats, whitener: Floats) -> native.Cases:
        """Each pixel as a case, whose values are ``whitener * (value - mean)`` for these cases."""
        pixels = self.alone().reshape(len(self.chosen), 1, 1, -1).T
        scaling = self.scale * whitener, (self.offset - mean) * whitener
        return native.Cases(pixels, np.arange(len(pixels)), *scaling)

    def __getitem__(self, cases: slice) -> Self:
        return replace(self, chosen=self.chosen[cases])

    def floats(self) -> Floats:
        """The values, as a new array (cases, pixels)."""
        return physical(self.alone(), self.scale, self.offset).reshape(len(self.chosen), -1)

    def alone(self) -> NDArray[Any]:
        """The stored values of the chosen cases: a view, if those are consecutive."""
        leading, first, count = self.stored.shape[:-3], self.chosen[0], len(self.chosen)
        if len(leading) == 1 and np.array_equal(self.chosen, np.arange(first, first + count)):
            return self.stored[first : first + count]
        return np.asarray(self.stored[np.unravel_index(self.chosen, leading)])

    def __reduce__(self) -> tuple[Any, ...]:
        values = np.ascontiguousarray(self.alone())
        return Slab, (values, np.arange(len(values)), self.scale, self.offset)
