"""Where fused tiles go: into an array of floats, or rounded into a file."""

import math
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from prewhiten.errors import InputError
from prewhiten.io.atomic import staged_file
from prewhiten.io.raster import Raster, quantized, raster_writer

__all__ = ["Encoding", "Sink", "choose_encoding", "file_sink"]

# Takes the bands of a tile, and its rows and columns.
Sink = Callable[[Iterator[NDArray[Any]], slice, slice], None]

_TYPES = ("uint8", "int8", "uint16", "int16", "uint32", "int32", "float32", "float64")


@dataclass(frozen=True)
class Encoding:
    dtype: np.dtype[Any]
    nodata: float | None


def choose_encoding(
    dtype: DTypeLike | None, coarse: list[Raster], fine: Raster, is_covered: bool
) -> Encoding:
    """By default, the type and the nodata value of the coarse bands."""
    kind = np.result_type(*(part.dtype for part in coarse))
    if dtype is not None:
        try:
            kind = np.dtype(dtype)
        except TypeError:
            kind = np.dtype(object)
        if kind.name not in _TYPES:
            raise InputError(f"dtype is {dtype!r}; give one of {', '.join(_TYPES)}.")
    kind = np.dtype(kind.name if kind.name in _TYPES else float)
    tags = [part.nodata for part in coarse if part.nodata is not None]
    if kind.kind == "f":
        largest = float(np.finfo(kind).max)
        return Encoding(kind, next((tag for tag in tags if abs(tag) <= largest), math.nan))
    limits = np.iinfo(kind)
    usable = (tag for tag in tags if limits.min <= tag <= limits.max and tag == int(tag))
    may_have_gaps = not is_covered or any(part.may_have_gaps for part in (*coarse, fine))
    return Encoding(kind, next(usable, limits.min if may_have_gaps else None))


@contextmanager
def file_sink(
    path: str | os.PathLike[str],
    inputs: list[Any],
    shape: tuple[int, ...],
    coarse: Raster,
    fine: Raster,
    encoding: Encoding,
) -> Iterator[Sink]:
    bands = coarse.shape[0]
    dtype, nodata = encoding.dtype, encoding.nodata
    with (
        staged_file(path, inputs) as scratch,
        raster_writer(scratch, shape, dtype, fine.georeferencing, nodata, coarse.labels) as write,
    ):

        def store(tile: Iterator[NDArray[Any]], rows: slice, columns: slice) -> None:
            encoded = np.empty((bands, rows.stop - rows.start, columns.stop - columns.start), dtype)
            for index, band in enumerate(tile):
                encoded[index] = quantized(band, dtype, nodata)
            write(encoded, rows.start, columns.start)

        yield store
