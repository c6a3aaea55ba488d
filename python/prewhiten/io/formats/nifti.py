"""NIfTI-1 and NIfTI-2 volumes, in their stored order.

Read with nibabel, because ITK scales in single precision and turns NaN into zero.
"""

import gzip
import math
from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from prewhiten.io.formats.choice import require_unnamed
from prewhiten.io.formats.failures import held_log
from prewhiten.io.formats.values import on_disk, scaled, shape_from_xy
from prewhiten.io.limits import require_room, unpacked
from prewhiten.io.stored import Stored

__all__ = ["read"]


def read(path: Path, name: str, wanted: str | None) -> Stored:
    require_unnamed(path, wanted)
    with held_log("nibabel.global"):
        image: Any = nibabel.load(path)
    layout = image.dataobj
    shape = shape_from_xy(layout.shape)
    if min(shape) < 0:
        raise ValueError("its header has a negative size")
    if path.suffix.lower() == ".gz":
        require_room(path, shape, layout.dtype.itemsize)
        with gzip.open(path) as stream:  # nibabel would stop before the checksum
            content = unpacked(path, stream).getvalue()
        values = np.frombuffer(content, layout.dtype, math.prod(shape), layout.offset)
        stored = Stored.of(name, values.reshape(shape))
    else:
        stored = on_disk(name, path, layout.dtype, shape, layout.offset, incidental=())
    return scaled(stored, layout.slope, layout.inter)
