"""What readers do to the values that they find: leave them on disk, scale them, drop colour."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import dropwhile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from prewhiten.errors import InputError
from prewhiten.io.lazy import FileArray
from prewhiten.io.stored import Stored

__all__ = ["grey", "holds", "left_on_disk", "mapped_values", "scaled", "shape_from_xy"]


def left_on_disk(stored: Stored, mapped: NDArray[Any], path: Path, first_byte: int) -> Stored:
    """Put off the choice between mapping and reading, if the checked values are the file's own."""
    values = stored.array()
    if not (values.flags.c_contiguous and np.may_share_memory(values, mapped)):
        return stored
    return replace(
        stored, values=FileArray(values.shape, values.dtype, path.absolute(), first_byte)
    )


def mapped_values(
    name: str, path: Path, dtype: DTypeLike, shape: tuple[int, ...], first_byte: int
) -> Stored:
    """Values that follow one another in the file, in C order."""
    end = first_byte + math.prod(shape) * np.dtype(dtype).itemsize
    if end > (size := path.stat().st_size):
        raise EOFError(f"its header needs {end:,} bytes, and there are {size:,}")
    mapped = np.memmap(path, dtype, "r", first_byte, shape)
    return left_on_disk(Stored.of(name, mapped), mapped, path, first_byte)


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
