"""Bringing the coarse image to a grid whose pixels are a whole number of fine ones."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from prewhiten.arrays import Floats
from prewhiten.fields.fusion.blur import LANCZOS_REACH, lanczos
from prewhiten.fields.fusion.windows import filled, gaps_of
from prewhiten.io.raster import Raster

__all__ = ["resampled"]


def resampled(raster: Raster, down: Floats, across: Floats) -> Raster:
    """The raster at these rows and columns, interpolated as it is read."""

    def window(rows: slice, columns: slice) -> NDArray[Any]:
        row_span, row_weights, row = _taps(down[rows], raster.shape[1])
        column_span, column_weights, column = _taps(across[columns], raster.shape[2])
        values = raster.read(row_span, column_span)
        gaps = gaps_of(values)
        if gaps.any() and not gaps.all():
            filled(values, gaps)
        result = np.stack([row_weights @ (column_weights @ band.T).T for band in values])
        result[:, gaps[row][:, column]] = np.nan
        return result

    shape = raster.shape[0], len(down), len(across)
    return replace(raster, shape=shape, stored=window, nodata=np.nan, footprint=None)


def _taps(positions: Floats, size: int) -> tuple[slice, Any, NDArray[Any]]:
    """The pixels to read, the matrix that interpolates them, and the nearest to each position."""
    pixels = np.floor(positions)[:, None] + np.arange(1 - LANCZOS_REACH, LANCZOS_REACH + 1)
    weights = lanczos(pixels - positions[:, None])
    sources = pixels.clip(0, size - 1).astype(int)
    first = int(sources.min())
    targets = np.indices(sources.shape)[0]
    matrix = sparse.csr_array((weights.ravel(), (targets.ravel(), sources.ravel() - first)))
    nearest = np.rint(positions).clip(0, size - 1).astype(int) - first
    return slice(first, int(sources.max()) + 1), matrix, nearest
