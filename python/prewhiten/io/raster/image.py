"""An open raster, and where it lies on a map."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from prewhiten.arrays import Indices
from prewhiten.turns import process_settings

__all__ = ["Array", "Georeferencing", "Raster", "block_cache"]

Array = NDArray[Any]
WindowReader = Callable[[slice, slice], Array]

_ALL = slice(None)
_COMMON_FILL = -9999
_HUGE = 1e38  # tools round the largest float32 in many ways


@dataclass(frozen=True)
class Georeferencing:
    """x = a column + b row + c, y = d column + e row + f, from the first pixel's outer corner."""

    transform: tuple[float, ...]  # a, b, c, d, e, f
    crs: Any = None  # rasterio's CRS, or whatever it accepts as one
    pixel_is_point: bool = False  # how the file labels pixels; the transform is the same

    def coordinates(self, row: Any, column: Any) -> tuple[Any, Any]:
        """Map x and y of the centres of pixels."""
        a, b, c, d, e, f = self.transform
        return a * (column + 0.5) + b * (row + 0.5) + c, d * (column + 0.5) + e * (row + 0.5) + f


@dataclass(frozen=True, eq=False)
class Raster:
    """Made by `open_raster`. Several threads may read it at once."""

    name: str
    shape: tuple[int, int, int]  # bands, rows, columns
    dtype: np.dtype[Any]  # as stored
    stored: WindowReader = field(repr=False)
    georeferencing: Georeferencing | None = None
    nodata: float | None = None  # as tagged or given, or 0 for an untagged border
    footprint: Indices | None = None  # (2, rows): where data starts and stops inside that border
    # GDAL's descriptions, scales, offsets and units, one for each band. They are not applied.
    labels: dict[str, tuple[Any, ...]] = field(default_factory=dict)
    has_mask: bool = False
    is_flat: bool = False  # whether the source is one band, with no axis for bands

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the pixels, since an open file cannot go to another process."""
        whole = self.stored(slice(0, self.shape[1]), slice(0, self.shape[2]))
        return vars(self) | {"stored": partial(_window, whole)}

    @property
    def may_have_gaps(self) -> bool:
        """False if it is known, without reading, that every pixel has data."""
        return self.has_mask or self.nodata is not None or self.dtype.kind != "u"

    @property
    def transform(self) -> tuple[float, ...] | None:
        return self.georeferencing.transform if self.georeferencing else None

    @property
    def crs(self) -> Any:
        return self.georeferencing.crs if self.georeferencing else None

    def read(self, rows: slice = _ALL, columns: slice = _ALL, dtype: DTypeLike = float) -> Array:
        """A new array, bands x rows x columns, with NaN for nodata. Slices take no step."""
        rows, columns = (
            slice(*part.indices(size)[:2])
            for part, size in zip((rows, columns), self.shape[1:], strict=True)
        )
        window = self.stored(rows, columns)
        stored = np.ma.getdata(window)
        with np.errstate(over="ignore"):
            values = stored.astype(dtype, order="C")
            for missing in self._gaps(stored, rows, columns):
                if missing.any():
                    np.copyto(values, np.nan, where=missing)
        if np.ma.is_masked(window):
            values[np.ma.getmaskarray(window)] = np.nan
        return values

    def _gaps(self, stored: Array, rows: slice, columns: slice) -> Iterator[Array]:
        if self.footprint is not None:
            start, stop = self.footprint[:, rows, None]
            if (start > columns.start).any() or (stop < columns.stop).any():
                column = np.arange(columns.start, columns.stop)
                yield (column < start) | (column >= stop)
        elif self.nodata is not None and not math.isnan(self.nodata):
            yield stored == self.nodata
        if stored.dtype.kind == "f":
            yield np.abs(stored) > _HUGE
        if self.nodata is None and stored.dtype.kind != "u":
            yield stored == float(_COMMON_FILL)


def _window(whole: Array, rows: slice, columns: slice) -> Array:
    return whole[:, rows, columns]


_cache_sizes: list[int] = []  # GDAL's own, and then each caller's


@contextmanager
def block_cache(size: int, rasters: Sequence[Raster]) -> Iterator[None]:
    """Hold GDAL's cache to `size` bytes, if these rasters use it. Its default is 5% of memory."""
    if not any(raster.labels or raster.georeferencing for raster in rasters):
        yield
        return
    from rasterio.env import Env, get_gdal_config, set_gdal_config

    # The cache belongs to the process: overlapping callers add up, and the last restores it.
    with process_settings:
        if not _cache_sizes:
            _cache_sizes.append(get_gdal_config("GDAL_CACHEMAX"))
        _cache_sizes.append(size)
        set_gdal_config("GDAL_CACHEMAX", sum(_cache_sizes[1:]))
    try:
        with Env():
            yield
    finally:
        with process_settings:
            del _cache_sizes[_cache_sizes.index(size, 1)]
            set_gdal_config("GDAL_CACHEMAX", sum(_cache_sizes[1:]) or _cache_sizes.pop())
