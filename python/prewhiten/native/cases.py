"""Telling the library where the cases of an array lie, without copying them."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prewhiten.arrays import Floats, Indices
from prewhiten.native.library import ffi

__all__ = ["Cases", "is_readable", "type_code"]

# What differs between cases, as a NumPy record, so that thousands are filled in without a loop.
_FIELDS = {"data": np.uintp, "scale": np.float64, "offset": np.float64}
_RECORD = np.dtype(
    {
        "names": list(_FIELDS),
        "formats": list(_FIELDS.values()),
        "offsets": [ffi.offsetof("pw_case", name) for name in _FIELDS],
        "itemsize": ffi.sizeof("pw_case"),
    }
)
_TYPES: dict[np.dtype[Any], int] = {
    np.dtype(name.removeprefix("PW_").lower()).newbyteorder(order): code
    for name, code in ffi.typeof("pw_type").relements.items()
    for order in "<>"
}


def is_readable(dtype: np.dtype[Any]) -> bool:
    """Whether the kernels read this type as it is."""
    return dtype in _TYPES


def type_code(dtype: np.dtype[Any]) -> int:
    return _TYPES[dtype]


class Cases:
    """Some cases of an array with any strides and byte order, which this object keeps alive.

    `stored` has the shape (..., frames, rows, columns), and `chosen` counts along its leading axes
    as if they were one. A pixel's value is ``stored * scale + offset``; either may be an array
    with a value for each case.
    """

    def __init__(
        self,
        stored: NDArray[Any],
        chosen: Indices,
        scale: float | Floats = 1.0,
        offset: float | Floats = 0.0,
    ) -> None:
        shape, strides, dtype = stored.shape, stored.strides, stored.dtype
        places = stored.ctypes.data
        for index, stride in zip(np.unravel_index(chosen, shape[:-3]), strides, strict=False):
            places = index * stride + places  # unravel_index raises if one is out of bounds
        self.count, self.pixels = len(chosen), math.prod(shape[-3:])

        first = ffi.new(
            "pw_case *", [ffi.NULL, strides[-3:], 1, 0, _TYPES[dtype], not dtype.isnative]
        )
        memory = bytearray(ffi.buffer(first)) * self.count
        records = np.frombuffer(memory, _RECORD)
        records["data"], records["scale"], records["offset"] = places, scale, offset
        self._stored, self._records = stored, ffi.from_buffer("pw_case[]", memory)
        self.struct = ffi.new("pw_ensemble *", [self._records, self.count, shape[-3:]])
