"""Writing a raster, whole or by windows."""

import math
import os
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from prewhiten.errors import InputError
from prewhiten.io.formats import kind_of
from prewhiten.io.raster.image import Array, Georeferencing
from prewhiten.io.scratch import require_space
from prewhiten.turns import process_settings

__all__ = ["quantized", "raster_writer", "require_raster_name", "write_raster"]

WindowWriter = Callable[[Array, int, int], None]

_BLOCK = 256  # side of a GeoTIFF's tiles
_TAG_BYTES = 1 << 14


def quantized(values: Array, dtype: DTypeLike, nodata: float | None) -> Array:
    """Round and clip floats to `dtype`. NaN becomes `nodata`, and nothing else does."""
    kind: np.dtype[Any] = np.dtype(dtype)
    if kind.kind == "f":
        result = values.astype(kind)
    else:
        limits = np.iinfo(kind)
        # A limit must be a float that is not beyond it.
        rounded = np.rint(values, dtype=np.result_type(values, kind))
        top = limits.max if kind.itemsize < 8 else np.nextafter(limits.max, 0)
        np.clip(rounded, limits.min + (nodata == limits.min), top - (nodata == top), out=rounded)
        with np.errstate(invalid="ignore"):
            result = rounded.astype(kind)
    if nodata is None or math.isnan(nodata):
        return result
    if (taken := result == nodata).any():
        side = np.where(values[taken] < nodata, -1, 1)
        away = (side * np.inf).astype(kind) if kind.kind == "f" else None
        result[taken] = nodata + side if away is None else np.nextafter(result[taken], away)
    if (missing := np.isnan(values)).any():
        result[missing] = nodata
    return result


def require_raster_name(path: str | os.PathLike[str]) -> None:
    if Path(path).suffix.lower() not in (".tif", ".tiff", ".npy"):
        raise InputError(f"{path} is not of a kind that can be written; end it in .tif or .npy.")


@contextmanager
def raster_writer(
    path: str | os.PathLike[str],
    shape: Sequence[int],
    dtype: DTypeLike,
    georeferencing: Georeferencing | None = None,
    nodata: float | None = None,
    labels: dict[str, tuple[Any, ...]] | None = None,
) -> Iterator[WindowWriter]:
    """Yield ``write(values, row, column)``, which stores a window of `dtype` from any thread.

    `shape` is [bands x] rows x columns. Only a georeferenced .tif keeps `nodata` and `labels`.
    To make the file appear whole, give a path from `io.atomic`.
    """
    require_raster_name(path)
    bands_shape = (math.prod(shape[:-2]), *shape[-2:])
    is_tiff = kind_of(Path(path)) == "TIFF"
    if is_tiff and georeferencing:
        with _geotiff(
            Path(path), bands_shape, dtype, georeferencing, nodata, labels or {}
        ) as write:
            yield write
        return
    if is_tiff:
        from tifffile import memmap

        planes = "separate" if bands_shape[0] > 1 else None
        blank = memmap(
            path, shape=shape, dtype=dtype, photometric="minisblack", planarconfig=planes
        )
    else:
        blank = np.lib.format.open_memmap(path, "w+", dtype, tuple(shape))
    offset = blank.offset
    del blank
    if hasattr(os, "posix_fallocate"):  # a full disk would kill a process that writes to a map
        with Path(path).open("r+b") as file:
            os.posix_fallocate(file.fileno(), 0, Path(path).stat().st_size)

    def write_mapped(values: Array, row: int, column: int) -> None:
        height, width = values.shape[-2:]
        mapped: Array = np.memmap(path, dtype, "r+", offset, bands_shape)
        mapped[:, row : row + height, column : column + width] = values

    yield write_mapped


@contextmanager
def _geotiff(
    path: Path,
    shape: Sequence[int],
    dtype: DTypeLike,
    georeferencing: Georeferencing,
    nodata: float | None,
    labels: dict[str, tuple[Any, ...]],
) -> Iterator[WindowWriter]:
    import rasterio

    bands, height, width = shape
    is_tiled = min(height, width) > _BLOCK
    stored = math.prod(
        math.ceil(side / _BLOCK) * _BLOCK if is_tiled else side for side in shape[1:]
    )
    size = bands * stored * np.dtype(dtype).itemsize
    # GDAL finds a full disk only after the work, and then prints a line for every tile.
    require_space(path, size + _TAG_BYTES)
    with process_settings, warnings.catch_warnings(action="ignore"):
        dataset = rasterio.open(
            path,
            "w",
            driver="GTiff",
            count=bands,
            height=height,
            width=width,
            dtype=np.dtype(dtype).name,
            transform=rasterio.Affine(*georeferencing.transform),
            crs=georeferencing.crs,
            nodata=nodata,
            tiled=is_tiled,
            interleave="band",
            photometric="minisblack",
        )
    lock = threading.Lock()

    def write(values: Array, row: int, column: int) -> None:
        rows, columns = values.shape[-2:]
        place = (row, row + rows), (column, column + columns)
        with lock:
            dataset.write(values.reshape(bands, rows, columns), window=place)

    with dataset:
        if georeferencing.pixel_is_point:
            dataset.update_tags(AREA_OR_POINT="Point")
        for label, values in labels.items():
            setattr(dataset, label, values)
        yield write
    if path.stat().st_size < size:
        raise OSError(0, "it was cut short")  # GDAL only logs a failure while closing


def write_raster(
    path: str | os.PathLike[str],
    values: Array,
    georeferencing: Georeferencing | None = None,
    nodata: float | None = None,
) -> None:
    """Write [bands x] rows x columns in their own type. For floats, nodata defaults to NaN."""
    if values.dtype.kind == "f":
        nodata = math.nan if nodata is None else nodata
        values = quantized(values, values.dtype, nodata)
    with raster_writer(path, values.shape, values.dtype, georeferencing, nodata) as write:
        write(values, 0, 0)
