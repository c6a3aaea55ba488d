"""Summing frames that are each turned about a centre."""

import numpy as np
from numpy.typing import NDArray

from prewhiten.arrays import Floats
from prewhiten.native.engine import Engine
from prewhiten.native.library import ffi, lib, pointer

__all__ = ["add_turned"]


def add_turned(
    engine: Engine,
    frames: NDArray[np.float32],
    radians: Floats,
    centre: tuple[float, float],
    total: Floats,
) -> None:
    """Add each frame to `total`, turned by its angle. One image may stand for every frame."""
    count, is_shared = len(radians), frames.ndim == 2
    turns = np.stack([np.cos(radians), np.sin(radians)], axis=1)
    images = pointer(frames, total.shape if is_shared else (count, *total.shape), "float")
    fields = [
        images,
        0 if is_shared else total.size,
        count,
        total.shape,
        centre,
        pointer(turns, (count, 2)),
    ]
    job, out = ffi.new("pw_turning *", fields), pointer(total, total.shape, out=True)
    engine.call(lib.pw_add_turned, job, out, cost=count * total.size, label="Derotating")
