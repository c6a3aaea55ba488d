"""Array types shared by the whole package, and how messages write a shape."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

__all__ = ["Floats", "Indices", "cases_text", "shape_text"]

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]


def shape_text(shape: Sequence[int]) -> str:
    """Write (25, 64, 64) as ``25 x 64 x 64``."""
    return " x ".join(map(str, shape)) or "a single number"


def cases_text(counts: Sequence[int], case_shape: Sequence[int]) -> str:
    """Write ``512 cases of 25 x 64 x 64``."""
    return f"{shape_text(counts)} case{'s' * (max(counts) > 1)} of {shape_text(case_shape)}"
