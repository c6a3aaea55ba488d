"""Telling the library where the cases of an array lie, without copying them."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prewhiten.arrays import Indices
from prewhiten.native.library import ffi, lib

__all__ = ["Cases", "is_readable"]

# pw_case as a NumPy record, so that thousands of them are filled in without a loop.
_FIELDS = {
    "data": np.uintp,
    "strides": (np.int64, 3),
    "scale": np.float64,
    "offset": np.float64,
    "type": np.int32,
    "swapped": np.int32,
}
_RECORD = np.dtype(
    {
        "names": list(_FIELDS),
        "formats": list(_FIELDS.values()),
        "offsets": [ffi.offsetof("pw_case", name) for name in _FIELDS],
        "itemsize": ffi.sizeof("pw_case"),
    }
)
_TYPES: dict[str, int] = ffi.typeof("pw_type").relements


def _type_name(dtype: np.dtype[Any]) -> str:
    return f"PW_{dtype.name.upper()}"


def is_readable(dtype: np.dtype[Any]) -> bool:
    """Whether the kernels read this type as it is."""
    return _type_name(dtype) in _TYPES


class Cases:
    """Some cases of an array with any strides and byte order, which this object keeps alive.

    `stored` has the shape (..., frames, rows, columns), and `chosen` counts along its leading axes
    as if they were one. A pixel's value is ``stored * scale + offset``.
    """

    def __init__(
        self, stored: NDArray[Any], chosen: Indices, scale: float = 1.0, offset: float = 0.0
    ) -> None:
        places = np.unravel_index(chosen, stored.shape[:-3])  # raises if out of bounds
        distances = np.asarray(stored.strides[:-3], np.intp) @ np.stack(places)
        records = np.empty(len(chosen), _RECORD)
        records["data"] = distances.astype(np.uintp) + np.uintp(stored.ctypes.data)
        records["strides"] = stored.strides[-3:]
        records["scale"], records["offset"] = scale, offset
        records["type"] = getattr(lib, _type_name(stored.dtype))
        records["swapped"] = not stored.dtype.isnative

        self.count = len(chosen)
        self.pixels = math.prod(stored.shape[-3:])
        self._stored = stored
        self._records = ffi.from_buffer("pw_case[]", records)
        self.struct = ffi.new("pw_ensemble *", [self._records, self.count, stored.shape[-3:]])
