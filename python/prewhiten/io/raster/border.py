"""Finding an untagged border of zeros."""

import numpy as np

from prewhiten.arrays import Indices
from prewhiten.io.raster.image import Array, Raster, block_cache

__all__ = ["find_footprint"]

_SCANNED_VALUES = 2**21  # at a time, in search of a border


def find_footprint(raster: Raster) -> Indices | None:
    """The columns of each row that lie inside a border of zeros, if there is such a border.

    Once the bands share a border, each may widen it: a sensor's bands start at different places.
    """
    bands, height, width = raster.shape
    corners = [(slice(r, r + 1), slice(c, c + 1)) for r in (0, height - 1) for c in (0, width - 1)]
    if all(np.ma.getdata(raster.stored(*corner)).any() for corner in corners):
        return None
    shared, own = _Border(), [_Border() for _ in range(bands if bands > 1 else 0)]
    step = max(1, _SCANNED_VALUES // (bands * width))
    with block_cache(8 * _SCANNED_VALUES * raster.dtype.itemsize, [raster]):
        for top in range(0, height, step):
            values = np.ma.getdata(
                raster.stored(slice(top, min(top + step, height)), slice(0, width))
            )
            shared.scan(values)
            for band, border in enumerate(own):
                border.scan(values[band : band + 1])
    if shared.zeros == height * width:
        return np.concatenate(shared.spans, axis=1) if raster.georeferencing else None
    footprint = shared.footprint(raster)
    if footprint is None:
        return None
    for border in own:
        if (narrower := border.footprint(raster)) is not None:
            start, stop = np.stack([footprint, narrower], axis=1)
            footprint = np.stack([start.max(axis=0), stop.min(axis=0)])
    return footprint


class _Border:
    """Gathers, strip by strip, the zeros with which rows begin and end in all the given bands."""

    def __init__(self) -> None:
        self.zeros = 0
        self.spans: list[Indices] = []
        self._rims: list[Array] = []
        self._middles: list[Array] = []

    def scan(self, values: Array) -> None:
        lit, width = np.asarray(values.any(axis=0)), values.shape[2]
        start = np.where(lit.any(axis=1), lit.argmax(axis=1), width)
        stop = width - lit[:, ::-1].argmax(axis=1)
        self.spans.append(np.stack([start, stop]))
        self.zeros += lit.size - int(np.count_nonzero(lit))
        row = np.flatnonzero(start < stop)
        start, stop = start[row], stop[row]
        first, middle, last = (
            np.abs(values[:, row, column], dtype=float).max(axis=0)
            for column in (start, (start + stop) // 2, stop - 1)
        )
        self._rims += [first[start > 0], last[stop < width]]
        self._middles.append(middle)

    def footprint(self, raster: Raster) -> Indices | None:
        """A border must hold most of the zeros and end in a step, as dark ground does not."""
        _, height, width = raster.shape
        spans: Indices = np.concatenate(self.spans, axis=1)
        border = height * width - int((spans[1] - spans[0]).sum())
        if not max(self.zeros / 2, min(height, width)) <= border < height * width:
            return None
        middles = np.concatenate(self._middles)
        beside_blank_rows = middles[[0, -1]][spans[0, [0, -1]] == width]
        rims = np.concatenate([*self._rims, beside_blank_rows])
        rim, level = np.median(rims if rims.size else middles), np.median(middles)
        return spans if rim > 0.1 * level and (raster.dtype.kind == "f" or rim > 4) else None
