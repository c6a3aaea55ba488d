"""Reading many runs of a file at once, on the engine's threads."""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prewhiten.native.engine import Engine
from prewhiten.native.library import ffi, lib, pointer

__all__ = ["read_rows"]


def read_rows(engine: Engine, file: int, places: NDArray[np.int64], rows: NDArray[Any]) -> None:
    """Fill each row from its byte of the open `file` on. Raises OSError, or EOFError."""
    target = rows.view(np.uint8)
    buffers = (
        pointer(places, (len(rows),), "int64_t"),
        pointer(target, target.shape, "char", out=True),
    )
    job = ffi.new("pw_file_rows *", [file, 0, len(rows), target.shape[1], *buffers])
    try:
        engine.call(lib.pw_read_rows, job, cost=rows.nbytes / 8, label="Reading")
    except EOFError:
        if job.error:
            raise OSError(job.error, os.strerror(job.error)) from None
        raise
