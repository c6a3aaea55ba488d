"""Matching windows of the two images, which may reach beyond them, and filling their gaps."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy import ndimage

from prewhiten.fields.fusion.model import Sampling
from prewhiten.io.raster import Raster

__all__ = ["Window", "coarse_start", "filled", "gaps_of", "phase_of", "read_window"]

Array = NDArray[Any]


def phase_of(sampling: Sampling) -> tuple[float, float]:
    """The first coarse centre in a fine window that starts at a multiple of the ratio."""
    (down, across), (top, left) = sampling.ratio, coarse_start(sampling, (0, 0))
    return sampling.offset[0] + down * top, sampling.offset[1] + across * left


def coarse_start(sampling: Sampling, cell: tuple[int, int]) -> tuple[int, int]:
    """The coarse pixel whose centre is in the block of fine pixels that starts at cell x ratio."""
    top, left = (
        index - math.floor((offset + 0.5) / ratio)
        for index, offset, ratio in zip(cell, sampling.offset, sampling.ratio, strict=True)
    )
    return top, left


@dataclass(frozen=True, eq=False)
class Window:
    """The part of a window that lies in an image, and how far the window reaches beyond it."""

    values: Array  # (bands, rows, columns); the caller may change them
    gaps: Array | None  # (rows, columns): where some band has no data, if anywhere
    margins: tuple[tuple[int, int], tuple[int, int]]

    @property
    def is_empty(self) -> bool:
        return self.values.size == 0 or (self.gaps is not None and bool(self.gaps.all()))

    @property
    def is_whole(self) -> bool:
        return self.gaps is None and not np.any(self.margins)

    @property
    def inside(self) -> tuple[slice, slice]:
        (top, _), (left, _) = self.margins
        return slice(top, top + self.values.shape[1]), slice(left, left + self.values.shape[2])

    def known(self) -> Array:
        """Where the whole window has data."""
        inside = np.ones(self.values.shape[1:], bool) if self.gaps is None else ~self.gaps
        return np.pad(inside, self.margins)

    def mirrored_gaps(self) -> Array:
        """The gaps of the whole window, once its margins mirror the image."""
        return np.pad(~self.known()[self.inside], self.margins, "symmetric")

    def without_rim(self, width: int) -> Self:
        """With gaps also within `width` of the image's edge, unless that leaves no data."""
        if not width:
            return self
        is_inner = np.pad(np.ones(self.values.shape[1:], bool), self.margins)
        is_inner = ndimage.minimum_filter(is_inner, 2 * width + 1)
        gaps = ~(is_inner & self.known())[self.inside]
        return self if gaps.all() else replace(self, gaps=gaps)

    def completed(self, values: Array) -> Array:
        """Values like our own, with the gaps filled, and mirrored into the margins."""
        if self.gaps is not None:
            values = filled(values, self.gaps)
        if np.any(self.margins):
            values = np.pad(values, ((0, 0), *self.margins), "symmetric")
        return values


def read_window(
    raster: Raster, start: tuple[int, int], shape: tuple[int, int], dtype: DTypeLike
) -> Window:
    parts, margins = [], []
    for first, length, size in zip(start, shape, raster.shape[1:], strict=True):
        before = min(max(-first, 0), length)
        after = min(max(first + length - size, 0), length - before)
        parts.append(slice(first + before, first + length - after))
        margins.append((before, after))
    sizes = [part.stop - part.start for part in parts]
    if all(sizes):
        values = raster.read(parts[0], parts[1], dtype)
    else:
        values = np.empty((raster.shape[0], *sizes), dtype)
    has_gaps = values.size and np.isnan(values.min())
    return Window(values, gaps_of(values) if has_gaps else None, (margins[0], margins[1]))


def gaps_of(values: Array) -> Array:
    """Where any band lacks data."""
    return np.asarray(np.isnan(values).any(axis=0))


def filled(values: Array, gaps: Array) -> Array:
    """Give each gap the bands of the nearest pixel with data, in place."""
    rows, columns = ndimage.distance_transform_cdt(
        gaps, "taxicab", return_distances=False, return_indices=True
    )
    rows, columns = rows[gaps], columns[gaps]
    for band in values:
        band[gaps] = band[rows, columns]
    return values
