"""What readers do to the values that they find: leave them on disk, scale them, drop colour."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import dropwhile
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prewhiten.errors import InputError
from prewhiten.io.formats.outline import Span
from prewhiten.io.lazy import FileArray
from prewhiten.io.stored import Stored
from prewhiten.native import is_readable

__all__ = [
    "DescribedArray",
    "grey",
    "holds",
    "on_disk",
    "require_bytes",
    "require_described",
    "scaled",
    "shape_from_xy",
]


@dataclass(frozen=True, eq=False)
class DescribedArray(FileArray):
    """Values whose meaning follows from the rest of their file, less its `incidental` bytes."""

    incidental: Sequence[Span]


def on_disk(
    name: str,
    path: Path,
    dtype: np.dtype[Any],
    shape: tuple[int, ...],
    first_byte: int,
    incidental: Sequence[Span] | None = None,
) -> Stored:
    """Values that follow one another in the file, in C order. They stay there if they can."""
    if not all(isinstance(size, Integral) and size >= 0 for size in (first_byte, *shape)):
        raise ValueError("its header has a negative or fractional size")
    require_bytes(first_byte + math.prod(shape) * dtype.itemsize, path.stat().st_size)
    dtype = np.dtype(np.uint8) if dtype.kind == "b" else dtype
    place = shape, dtype, path.absolute(), first_byte
    if not (is_readable(dtype) and all(shape)):  # to be converted, or refused
        return Stored.of(name, FileArray(*place).load() if all(shape) else np.empty(shape))
    values = FileArray(*place) if incidental is None else DescribedArray(*place, incidental)
    return Stored(name, values)


def require_bytes(needed: int, found: int) -> None:
    if needed > found:
        raise EOFError(f"its header needs {needed:,} bytes, and there are {found:,}")


def require_described(path: Path, first_byte: int, size: int) -> None:
    """Check a raw file against its header, which is often typed by hand."""
    require_bytes(first_byte + size, found := path.stat().st_size)
    if found - first_byte >= 2 * size:
        raise InputError(
            f"{path} holds {found - first_byte:,} bytes of values, but its header describes only "
            f"{size:,}; correct the type or the sizes there."
        )


def holds(stored: Stored, value: float) -> bool:
    """Whether any stored value equals `value`, without loading them all."""
    size, step = math.prod(stored.values.shape), 1 << 20
    for start in range(0, size, step):
        run = np.empty(min(step, size - start), stored.values.dtype)
        stored.read_into(run, start)
        if (run == value).any():
            return True
    return False


def scaled(stored: Stored, scale: float, offset: float) -> Stored:
    if not (scale and math.isfinite(scale) and math.isfinite(offset)):
        raise InputError(
            f"{stored.name} scales its values by {scale:g} and adds {offset:g}, which leaves no "
            "image; correct its header."
        )
    return replace(stored, scale=float(scale), offset=float(offset))


def shape_from_xy(sizes: Sequence[int]) -> tuple[int, ...]:
    """(x, y, ..., cases) in C order. Writers pad an image to a volume with last axes of size 1."""
    leading = dropwhile(lambda size: size == 1, sizes[:1:-1])
    return tuple(map(int, (*leading, *sizes[1::-1])))


def grey(name: str, samples: NDArray[Any]) -> NDArray[Any]:
    """The one value of pixels whose last axis is grey, or red, green and blue; then any alpha."""
    colours = 3 if samples.shape[-1] > 2 else 1
    if (samples[..., 1:colours] != samples[..., :1]).any():
        raise InputError(
            f"{name} is in colour, and an observer takes one value for each pixel. Save the "
            "measured values in greyscale, without a colour map or annotations."
        )
    alpha = samples[..., colours:]
    if alpha.size and alpha.min() != alpha.max():
        raise InputError(f"{name} has transparent parts; save it in greyscale, without alpha.")
    return np.ascontiguousarray(samples[..., 0])
