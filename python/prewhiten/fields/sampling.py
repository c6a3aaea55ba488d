"""Reading an image of any size: a sample of blocks to learn from, and tiles to score."""

from collections.abc import Iterator
from itertools import pairwise, product, starmap
from math import isqrt

import numpy as np

from prewhiten.arrays import Floats
from prewhiten.io.raster import Raster
from prewhiten.progress import track

__all__ = ["haloed_tiles", "sample_blocks"]

Window = tuple[slice, slice]

_SAMPLE_PIXELS, _SAMPLE_VALUES = 2**21, 2**24
_TILE_PIXELS, _TILE_VALUES = 2**20, 2**23
_SAMPLE_BLOCKS = 64
_SHORTEST_SIDE = 96


def sample_blocks(raster: Raster) -> list[Floats]:
    """All of a small image, or blocks from all over a large one. Nodata is NaN in all bands."""
    bands, rows, columns = raster.shape
    wanted = min(_SAMPLE_PIXELS, _SAMPLE_VALUES // bands)
    if rows * columns <= wanted:
        windows = [(slice(0, rows), slice(0, columns))]
    else:
        windows = _windows(raster, max(_SHORTEST_SIDE, isqrt(wanted // _SAMPLE_BLOCKS)))
    blocks, flat = [], []
    for index in np.random.default_rng(0).permutation(len(windows)):
        block = _read(raster, windows[index])
        if not (count := np.count_nonzero(~np.isnan(block[0]))):
            continue
        if (np.nanmin(block, axis=(1, 2)) == np.nanmax(block, axis=(1, 2))).all():
            flat = [block]  # teaches nothing, and must not crowd out what does
            continue
        blocks.append(block)
        if (wanted := wanted - int(count)) <= 0:
            break
    return blocks or flat


def haloed_tiles(raster: Raster, halo: int) -> Iterator[tuple[Window, Floats, Window]]:
    """Each tile's place in the image, its values with a `halo`, and its place among those."""
    side = isqrt(min(_TILE_PIXELS, _TILE_VALUES // raster.shape[0]))
    for place in track(_windows(raster, max(_SHORTEST_SIDE, side)), "Scoring"):
        rows, columns = (slice(max(0, one.start - halo), one.stop + halo) for one in place)
        inner = (
            slice(place[0].start - rows.start, place[0].stop - rows.start),
            slice(place[1].start - columns.start, place[1].stop - columns.start),
        )
        yield place, _read(raster, (rows, columns)), inner


def _windows(raster: Raster, side: int) -> list[Window]:
    """Nearly equal, so that none is a sliver."""
    edges = (np.linspace(0, n, -(-n // side) + 1).astype(int).tolist() for n in raster.shape[1:])
    rows, columns = (list(starmap(slice, pairwise(one))) for one in edges)
    return list(product(rows, columns))


def _read(raster: Raster, window: Window) -> Floats:
    values: Floats = raster.read(*window)
    if len(values) > 1:
        values[:, np.isnan(values).any(axis=0)] = np.nan
    return values
