"""The type of an output file, and the value that marks its gaps."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from prewhiten.arrays import Floats
from prewhiten.errors import InputError
from prewhiten.io.raster import Raster

__all__ = ["Encoding", "choose_encoding"]

_TYPES = ("uint8", "int8", "uint16", "int16", "uint32", "int32", "float32", "float64")
_SCANNED_VALUES = 2**19  # at a time


@dataclass(frozen=True)
class Encoding:
    dtype: np.dtype[Any]
    nodata: float | None
    displaces_data: bool = False  # whether the coarse bands hold the nodata value as data


def choose_encoding(
    dtype: DTypeLike | None, coarse: list[Raster], fine: Raster, is_covered: bool
) -> Encoding:
    """By default, the type and the nodata value of the coarse bands.

    Whole numbers give up a value only for a tag or for real gaps: the one that the bands use least.
    """
    kind = _checked_type(dtype, coarse)
    tags = [part.nodata for part in coarse if part.nodata is not None]
    if kind.kind == "f":
        largest = float(np.finfo(kind).max)
        return Encoding(kind, next((tag for tag in tags if abs(tag) <= largest), math.nan))
    limits = np.iinfo(kind)
    tags = [tag for tag in tags if limits.min <= tag <= limits.max and tag == int(tag)]
    if tags and all(_excludes(part, tags[0]) for part in coarse):
        return Encoding(kind, tags[0])
    if not tags and is_covered and not any(map(_has_gaps, (*coarse, fine))):
        return Encoding(kind, None)
    uses = dict.fromkeys([*tags, limits.min, limits.max], 0)
    for part in coarse:
        for strip in _strips(part):
            rounded = np.rint(strip).clip(limits.min, limits.max)
            for value in uses:
                uses[value] += int(np.count_nonzero(rounded == value))
    nodata = min(uses, key=uses.__getitem__)
    return Encoding(kind, nodata, uses[nodata] > 0)


def _checked_type(dtype: DTypeLike | None, coarse: list[Raster]) -> np.dtype[Any]:
    if dtype is None:
        name = np.result_type(*(part.dtype for part in coarse)).name
        return np.dtype(name if name in _TYPES else float)
    try:
        name = np.dtype(dtype).name
    except TypeError:
        name = ""
    if name not in _TYPES:
        raise InputError(f"dtype is {dtype!r}; give one of {', '.join(_TYPES)}.")
    return np.dtype(name)


def _excludes(raster: Raster, tag: float) -> bool:
    """Whether it is known, without reading, that no data rounds to `tag`."""
    return raster.nodata == tag and raster.footprint is None and raster.dtype.kind != "f"


def _has_gaps(raster: Raster) -> bool:
    return raster.may_have_gaps and any(np.isnan(strip).any() for strip in _strips(raster))


def _strips(raster: Raster) -> Iterator[Floats]:
    bands, rows, columns = raster.shape
    step = max(1, _SCANNED_VALUES // (bands * columns))
    return (raster.read(slice(top, top + step)) for top in range(0, rows, step))
