"""Loading libprewhiten, and the two conversions at its boundary: pointers and statuses."""

from importlib.resources import files
from typing import Any

import cffi
import numpy as np
from numpy.typing import NDArray

from prewhiten.errors import DeviceError

__all__ = ["GREATEST_COUNT", "LEAST_COUNT", "NotACountError", "check", "ffi", "lib", "pointer"]

_C_TYPES = {
    "double": np.dtype(np.float64),
    "int64_t": np.dtype(np.int64),
    "float": np.dtype(np.float32),
    "char": np.dtype(np.uint8),
}


def _declarations() -> str:
    header = (files(__package__) / "prewhiten.h").read_text(encoding="ascii")
    return header.partition("/* BEGIN INTERFACE */")[2].partition("/* END INTERFACE */")[0]


ffi: Any = cffi.FFI()
ffi.cdef(_declarations())
lib: Any = ffi.dlopen(str(files(__package__) / "libprewhiten.so"))


LEAST_COUNT, GREATEST_COUNT = -1e-3, 1e15  # see PW_NOT_A_COUNT


class NotACountError(ArithmeticError):
    """The Poisson sampler met a value outside LEAST_COUNT to GREATEST_COUNT."""


def pointer(
    array: NDArray[Any] | None, shape: tuple[int, ...], c_type: str = "double", *, out: bool = False
) -> Any:
    """Point at `array`, after the checks that cffi leaves out. None gives NULL."""
    if array is None:
        return ffi.NULL
    expected = _C_TYPES[c_type]  # equal dtypes also have equal byte order
    if array.dtype != expected or array.shape != shape or not array.flags.aligned:
        raise TypeError(f"expected aligned {expected}{shape}, not {array.dtype}{array.shape}")
    if not array.flags.c_contiguous:
        raise TypeError("expected a C-contiguous array")
    return ffi.from_buffer(f"{c_type}[]", array, require_writable=out)


def check(status: int) -> None:
    """Raise the exception that a pw_status stands for."""
    if status != lib.PW_OK:
        kinds = {
            lib.PW_NO_MEMORY: MemoryError,
            lib.PW_NOT_A_COUNT: NotACountError,
            lib.PW_NOT_READ: EOFError,
        }
        raise kinds.get(status, DeviceError)(ffi.string(lib.pw_status_text(status)).decode())
