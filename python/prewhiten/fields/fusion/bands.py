"""Opening the images: the coarse bands from one source or several, and the fine band."""

import math
import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prewhiten.arrays import shape_text
from prewhiten.errors import InputError
from prewhiten.io.raster import Raster, open_raster
from prewhiten.io.raster.fill import without_fill
from prewhiten.io.sources import Source

__all__ = ["Image", "open_coarse", "open_fine", "sources_of", "stacked", "with_gaps_marked"]

Image = Source | Raster

_MANY = 0.005  # a share of the pixels


def sources_of(coarse: Image | Sequence[Image]) -> list[Any]:
    """A list of files or of arrays is several sources; nested lists of numbers are one."""
    if isinstance(coarse, list | tuple) and coarse:
        first = coarse[0]
        if isinstance(first, str | os.PathLike | Raster) or getattr(first, "ndim", 0) >= 2:
            return list(coarse)
    return [coarse]


def open_fine(source: Image, nodata: float | None) -> Raster:
    fine = open_raster(source, "fine", nodata)
    if fine.shape[0] != 1:
        raise InputError(
            f"{fine.name} is {shape_text(fine.shape)}, but the fine image must have one band; "
            "give the coarse bands first and the fine image last."
        )
    return fine


def open_coarse(sources: list[Any], nodata: float | None) -> list[Raster]:
    roles = ["coarse"] if len(sources) == 1 else [f"coarse[{i}]" for i in range(len(sources))]
    parts = [open_raster(one, role, nodata) for one, role in zip(sources, roles, strict=True)]
    for part in parts:
        if part.shape[0] > part.shape[2] and not part.georeferencing and part.shape[2] <= 16:
            raise InputError(
                f"{part.name} is {shape_text(part.shape)}, seemingly rows x columns x bands; "
                "put the bands first, with np.moveaxis(image, -1, 0)."
            )
        if not _share_a_grid(parts[0], part):
            raise InputError(
                f"{part.name} ({_grid_text(part)}) is not on the grid of {parts[0].name} "
                f"({_grid_text(parts[0])}); give coarse bands of one grid, and the fine image last."
            )
    return parts


def with_gaps_marked(raster: Raster, notes: list[str]) -> Raster:
    """With untagged fill as nodata, which is added to `notes`. Doubtful fill is refused."""
    raster, taken, doubtful = without_fill(raster)
    notes += taken
    for fill in doubtful:
        if fill.is_customary and fill.share >= _MANY:
            raise InputError(
                f"Many pixels of {raster.name} are {fill.value:g}, far from all the others. If "
                f"they mark gaps, set nodata to {fill.value:g}; if they are data, set it to nan."
            )
    return raster


def stacked(parts: list[Raster]) -> Raster:
    if len(parts) == 1:
        return parts[0]
    dtype = np.result_type(*(part.dtype for part in parts))

    def window(rows: slice, columns: slice) -> NDArray[Any]:
        floats = np.result_type(dtype, np.float32)
        return np.concatenate([part.read(rows, columns, floats) for part in parts])

    return replace(
        parts[0],
        name=", ".join(part.name for part in parts),
        shape=(sum(part.shape[0] for part in parts), *parts[0].shape[1:]),
        dtype=dtype,
        stored=window,
        nodata=math.nan,
        footprint=None,
        labels={
            label: tuple(value for part in parts for value in part.labels[label])
            for label in parts[0].labels
            if all(part.labels for part in parts)
        },
    )


def _share_a_grid(one: Raster, other: Raster) -> bool:
    if one.shape[1:] != other.shape[1:] or one.crs != other.crs:
        return False
    if not (one.georeferencing and other.georeferencing):
        return one.georeferencing is other.georeferencing
    corners = np.array([0, 0, one.shape[1]]), np.array([0, one.shape[2], 0])
    places = [raster.coordinates(*corners) for raster in (one.georeferencing, other.georeferencing)]
    a, _, _, d, _, _ = one.georeferencing.transform
    return bool(np.abs(np.diff(places, axis=0)).max() < 0.01 * math.hypot(a, d))


def _grid_text(raster: Raster) -> str:
    size = f"{shape_text(raster.shape[1:])} pixels"
    if raster.transform is None:
        return f"{size}, not georeferenced"
    a, _, x, d, _, y = raster.transform
    return f"{size} of {math.hypot(a, d):g} from {x:.10g}, {y:.10g} in {raster.crs}"
