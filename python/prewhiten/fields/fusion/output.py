"""Where fused tiles go: into an array of floats, or rounded into a file."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prewhiten.fields.fusion.encoding import Encoding
from prewhiten.io.atomic import staged_file
from prewhiten.io.raster import Raster, quantized, raster_writer

__all__ = ["Sink", "array_sink", "file_sink"]

# Takes the bands of a tile, and its rows and columns.
Sink = Callable[[Iterator[NDArray[Any]], slice, slice], None]


def array_sink(values: NDArray[Any]) -> Sink:
    def store(tile: Iterator[NDArray[Any]], rows: slice, columns: slice) -> None:
        for whole, band in zip(values.reshape(-1, *values.shape[-2:]), tile, strict=True):
            whole[rows, columns] = band

    return store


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
