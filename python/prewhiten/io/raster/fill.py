"""Finding a value that marks missing pixels, though the file does not say so."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from prewhiten.arrays import Floats
from prewhiten.io.raster.image import Array, Raster

__all__ = ["Fill", "Unfilled", "without_fill"]

_SIDE, _GLIMPSED_VALUES = 96, 2**20  # of a window; in all windows
_MOST_BANDS = 16
_SAMPLED_VALUES = 2**14
_MARKERS = (-999, -9999, -99999, -32767, -32768, -(2**31))  # which no instrument gives by chance
_RANGE_ENDS = (0, 255, 32767, 65535)  # which mark gaps, but are also black and white
_ABSURD = 1e6  # spreads from the data, at which rounding begins to spoil distant results
_FEWEST_LEVELS = 32  # in a drawing of a few flat tones, any of them is far from the others
_LEAST_STEP = 4  # in whole numbers
_SHORTEST_BORDER = 16  # pixels
_WITHIN_A_WINDOW = np.pad(np.ones((1, 3, 3), bool), [(1, 1), (0, 0), (0, 0)])  # neighbours


class Fill(NamedTuple):
    """A band's lowest or highest value, which is unlike the rest of that band."""

    value: float
    is_certain: bool  # else it may be data, such as saturated objects
    share: float  # of the pixels
    extent: int  # the longest side of a patch of it, up to that of a window
    is_marker: bool  # no instrument gives it

    @property
    def is_customary(self) -> bool:
        return self.value in _RANGE_ENDS


class Unfilled(NamedTuple):
    raster: Raster
    notes: list[str]  # on what was taken for nodata
    doubtful: list[Fill]  # left as data


def without_fill(raster: Raster, widest: float = math.inf) -> Unfilled:
    """Mask fill that is certain, or that has a patch over `widest` pixels across.

    Narrower patches away from the edges may be saturated objects. They stay, unless no instrument
    gives their value.
    """
    notes, doubtful = [], []
    if raster.footprint is not None:
        notes.append(f"The zeros around {raster.name} were taken for nodata.")
    for fill in _find_fills(raster):
        if fill.is_certain or fill.extent > widest:
            has_objects = widest < math.inf and not fill.is_marker
            raster = _masked(raster, fill.value, int(widest) if has_objects else 0)
            notes.append(
                f"The value {fill.value:g} in {raster.name} was taken for nodata"
                f"{', except in small patches' * has_objects}; if it is data, set nodata to nan."
            )
        else:
            doubtful.append(fill)
    return Unfilled(raster, notes, doubtful)


def _masked(raster: Raster, value: float, spared: int) -> Raster:
    """Patches up to `spared` pixels across stay, unless they touch an edge."""

    def window(*place: slice) -> Array:
        # With this margin, a patch that reaches the rim is too wide, or at the image's edge.
        rows, columns = (
            slice(max(0, part.start - spared), min(size, part.stop + spared))
            for part, size in zip(place, raster.shape[1:], strict=True)
        )
        values = raster.stored(rows, columns)
        is_fill = np.ma.getdata(values) == value
        if spared and is_fill.any():
            is_fill &= _wide_patches(is_fill.any(axis=0), spared)
        inner = (
            slice(part.start - outer.start, part.stop - outer.start)
            for part, outer in zip(place, (rows, columns), strict=True)
        )
        masked: Array = np.ma.masked_array(values, is_fill)[:, *inner]
        return masked

    return replace(raster, stored=window, has_mask=True)


def _wide_patches(pixels: Array, widest: int) -> Array:
    """Those over `widest` pixels across, or on the rim."""
    labels = ndimage.label(pixels, np.ones((3, 3)))[0]
    extents = (max(part.stop - part.start for part in one) for one in ndimage.find_objects(labels))
    is_wide = np.array([False, *(extent > widest for extent in extents)])
    is_wide[labels[[0, -1]]] = is_wide[labels[:, [0, -1]]] = True
    return np.asarray(is_wide[labels] & pixels)


def _find_fills(raster: Raster) -> list[Fill]:
    """From windows all over the image, and at its edges.

    Fill is certain if no instrument gives the value, or if it forms a border that ends in a step.
    """
    windows, sides = _glimpse(raster)
    is_grey = (windows == windows[0]).all(axis=0)  # a border has the same value in every band
    edges = [np.where(is_grey[side], windows[0][side], np.nan) for side in sides]
    fills = (fill for band in windows for fill in _fills_in(band, edges, raster.dtype.kind))
    return list({one.value: one for one in sorted(fills, key=lambda one: one[1:])}.values())


def _glimpse(raster: Raster) -> tuple[Floats, Array]:
    """Bands x windows x rows x columns, and a band's pixels on each of the four edges."""
    bands, height, width = raster.shape
    most = max(2, math.isqrt(_GLIMPSED_VALUES // (bands * _SIDE**2)))
    tops, lefts = (
        np.linspace(0, max(0, size - _SIDE), min(most, math.ceil(size / _SIDE)), dtype=int)
        for size in (height, width)
    )
    windows, sides = [], []
    for top, left in product(tops, lefts):
        values = raster.read(slice(top, top + _SIDE), slice(left, left + _SIDE))
        windows.append(values[:: math.ceil(bands / _MOST_BANDS)].copy())
        rows, columns = np.indices(values.shape[1:]) + np.reshape([top, left], (2, 1, 1))
        sides.append([rows == 0, rows == height - 1, columns == 0, columns == width - 1])
    return np.stack(windows, axis=1), np.stack(sides, axis=1)


def _fills_in(band: Floats, edges: list[Floats], kind: str) -> Iterator[Fill]:
    is_known, least_step = ~np.isnan(band), _LEAST_STEP * (kind != "f")
    for value in {float(np.nanmin(band)), float(np.nanmax(band))} if is_known.any() else ():
        is_fill = band == value
        is_data = is_known & ~is_fill
        data = band[is_data]
        sample = data[:: len(data) // _SAMPLED_VALUES | 1]
        if not _is_measured(sample):
            continue
        low, middle, high = np.quantile(sample, [0.1, 0.5, 0.9])
        gap, typical = float(np.abs(data - value).min()), abs(float(middle) - value)
        is_apart = gap > max(typical / 4, least_step)
        is_marker = bool(is_apart and (value in _MARKERS or gap > _ABSURD * (high - low) > 0))
        is_certain = is_marker
        # A value that the data come close to must fill a whole side, and be 0.
        share = 0.1 if is_apart else 0.9 if value == 0 else math.inf
        if any(np.sum(edge == value) >= max(share * len(edge), _SHORTEST_BORDER) for edge in edges):
            # Shadow and saturation are reached by degrees, and sparse counts are all shore.
            shore = band[ndimage.binary_dilation(is_fill, _WITHIN_A_WINDOW) & is_data]
            step = float(np.median(np.abs(shore - value)) if shore.size else gap)
            is_certain |= len(shore) < len(data) / 4 and step > max(typical / 2, least_step)
        if is_apart or is_certain:
            patches = ndimage.find_objects(ndimage.label(is_fill, _WITHIN_A_WINDOW)[0])
            extent = max(part.stop - part.start for patch in patches for part in patch)
            yield Fill(value, is_certain, float(is_fill[is_known].mean()), extent, is_marker)


def _is_measured(sample: Floats) -> bool:
    """Whether it has many levels, or noise, unlike a drawing."""
    levels, changes = len(np.unique(sample)), int(np.count_nonzero(np.diff(sample)))
    return levels >= _FEWEST_LEVELS or (levels > 3 and 2 * changes >= len(sample))
