"""Loading libprewhiten, and the two conversions at its boundary: pointers and statuses."""

from importlib.resources import files
from typing import Any

import cffi
import numpy as np
from numpy.typing import NDArray

from prewhiten.errors import DeviceError

__all__ = ["GREATEST_COUNT", "LEAST_COUNT", "NotACountError", "check", "ffi", "lib", "pointer"]


def _declarations() -> str:
    header = (files(__package__) / "prewhiten.h").read_text(encoding="ascii")
    return header.partition("/* BEGIN INTERFACE */")[2].partition("/* END INTERFACE */")[0]


ffi: Any = cffi.FFI()
ffi.cdef(_declarations())
lib: Any = ffi.dlopen(str(files(__package__) / "libprewhiten.so"))

# Each C type's dtype and array type. Equal dtypes also have equal byte order.
_C_TYPES = {
    name: (np.dtype(dtype), ffi.typeof(f"{name}[]"))
    for name, dtype in {"double": "f8", "int64_t": "i8", "float": "f4", "char": "u1"}.items()
}

LEAST_COUNT, GREATEST_COUNT = -1e-3, 1e15  # see PW_NOT_A_COUNT


class NotACountError(ArithmeticError):
    """The Poisson sampler met a value outside LEAST_COUNT to GREATEST_COUNT."""


def pointer(
    array: NDArray[Any] | None, shape: tuple[int, ...], c_type: str = "double", *, out: bool = False
) -> Any:
    """Point at `array`, after the checks that cffi leaves out. None gives NULL."""
    if array is None:
        return ffi.NULL
    expected, c_array = _C_TYPES[c_type]
    if array.dtype != expected or array.shape != shape or not array.flags.aligned:
        raise TypeError(f"expected aligned {expected}{shape}, not {array.dtype}{array.shape}")
    return ffi.from_buffer(c_array, array, out)  # refuses what is not C-contiguous


def check(status: int) -> None:
    """Raise the exception that a pw_status stands for."""
    if status:
        kinds = {
            lib.PW_NO_MEMORY: MemoryError,
            lib.PW_NOT_A_COUNT: NotACountError,
            lib.PW_NOT_READ: EOFError,
            lib.PW_NOT_DEFINITE: np.linalg.LinAlgError,
        }
        raise kinds.get(status, DeviceError)(ffi.string(lib.pw_status_text(status)).decode())
