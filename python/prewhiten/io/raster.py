"""Images of one band or several, with their place on a map, read and written by windows.

    raster = open_raster("scene.tif")
    values = raster.read(slice(0, 512), slice(0, 512))    # bands x rows x columns; nodata is NaN
    write_raster("copy.tif", raster.read(), raster.georeferencing)

Only a georeferenced file needs rasterio.
"""

import math
import os
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from prewhiten.arrays import Indices, shape_text
from prewhiten.errors import InputError
from prewhiten.io.formats import kind_of
from prewhiten.io.formats.failures import held_log, reading
from prewhiten.io.lazy import FileArray
from prewhiten.io.sources import Source, read
from prewhiten.io.stored import Stored

__all__ = [
    "Georeferencing",
    "Raster",
    "block_cache",
    "open_raster",
    "quantized",
    "raster_writer",
    "require_raster_name",
    "write_raster",
]

Array = NDArray[Any]
WindowReader = Callable[[slice, slice], Array]
WindowWriter = Callable[[Array, int, int], None]

_ALL = slice(None)
_GEO_TAGS = (33550, 33922, 34264, 34735, 42113)  # scale, tie points, matrix, keys, nodata
_GDAL_SUFFIXES = (".jp2", ".vrt", ".img")
_COMMON_FILL = -9999
_HUGE = 1e38  # tools round the largest float32 in many ways
_SCANNED_VALUES = 2**21  # at a time, in search of a border
_BLOCK = 256  # side of a GeoTIFF's tiles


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


def open_raster(
    source: Source | Raster, role: str = "image", nodata: float | None = None
) -> Raster:
    """Open a file or an array of rows x columns, or bands x rows x columns.

    Nodata is what is masked, NaN, beyond 1e38 in size, or equal to `nodata`, which defaults to the
    file's tag. With neither, it is also -9999, and a border of zeros around a georeferenced or
    whole-numbered image; ``nodata=nan`` turns those guesses off. Messages call an array `role`.
    """
    if nodata is not None and not isinstance(nodata, Real):
        raise InputError(f"nodata is {nodata!r}; give a number.")
    if isinstance(source, Raster):
        return source if nodata is None else replace(source, nodata=nodata, footprint=None)
    raster = None
    if isinstance(source, str | os.PathLike) and os.access(source, os.R_OK):
        raster = _open_picture(Path(source))
    raster = raster or _from_stored(read(source, role))
    if nodata is not None:
        return replace(raster, nodata=float(nodata))
    if raster.nodata is None and (raster.georeferencing or raster.dtype.kind != "f"):
        footprint = _footprint(raster)
        if footprint is not None:
            return replace(raster, nodata=0.0, footprint=footprint)
    return raster


def _open_picture(path: Path) -> Raster | None:
    """Open what `io.sources` would strip of its map, or turn from colour to grey."""
    if not path.is_file():
        return None
    if path.suffix.lower() in _GDAL_SUFFIXES:
        return _open_with_gdal(path, path.suffix.lower())
    colours = None
    if kind_of(path) == "TIFF":
        from tifffile import PHOTOMETRIC, TiffFile

        with reading(path, "TIFF"), held_log("tifffile"), TiffFile(path) as file:
            page = file.pages.first
            sidecars = path.with_suffix(".tfw"), Path(f"{path}.aux.xml"), Path(f"{path}.msk")
            if any(tag in page.tags for tag in _GEO_TAGS) or any(map(Path.exists, sidecars)):
                return _open_with_gdal(path, "GeoTIFF")
            if len(file.pages) == 1 and "S" in page.axes and page.photometric == PHOTOMETRIC.RGB:
                colours = np.moveaxis(page.asarray(), page.axes.index("S"), 0)
    elif kind_of(path) == "PNG":
        from PIL import Image

        with reading(path, "PNG"), Image.open(path) as image:
            if image.mode == "RGB":
                colours = np.moveaxis(np.asarray(image), -1, 0)
            elif image.mode == "RGBA":
                colours = _without_alpha(np.moveaxis(np.asarray(image), -1, 0))
    return None if colours is None else _from_stored(Stored.of(str(path), colours))


def _without_alpha(samples: Array) -> Array:
    """Red, green and blue, or one band if they are equal. Clear pixels are masked."""
    colours = samples[0] if (samples[:3] == samples[0]).all() else samples[:3]
    return np.ma.masked_array(colours, np.broadcast_to(samples[3] == 0, colours.shape))


def _from_stored(stored: Stored) -> Raster:
    given = stored.values.shape
    if len(given) not in (2, 3):
        raise InputError(
            f"{stored.name} is {shape_text(given)}; give rows x columns, or bands x rows x columns."
        )
    shape = (math.prod(given[:-2]), given[-2], given[-1])
    is_scaled = (stored.scale, stored.offset) != (1, 0)
    if not isinstance(stored.values, FileArray):
        stored = stored.resident()

    def window(rows: slice, columns: slice) -> Array:
        # A file is mapped anew for each window, so that its pages do not stay in use.
        part = stored.array().reshape(shape)[:, rows, columns]
        return stored.physical(part) if is_scaled else part

    dtype = np.dtype(float) if is_scaled else stored.values.dtype.newbyteorder("=")
    return Raster(stored.name, shape, dtype, window, is_flat=len(given) == 2)


def _open_with_gdal(path: Path, kind: str) -> Raster:
    import rasterio
    from rasterio.enums import ColorInterp, MaskFlags

    with reading(path, kind):
        dataset = rasterio.open(path.resolve())
        transform = dataset.transform
    bands = [
        band
        for band, meaning in zip(dataset.indexes, dataset.colorinterp, strict=True)
        # GDAL labels any fourth 8-bit band as alpha, although it is often near infrared.
        if meaning != ColorInterp.alpha or not _is_opacity(dataset, band)
    ]
    if not bands or "complex" in dataset.dtypes[0]:
        raise InputError(f"{path} holds no bands of real numbers; give intensities.")
    flags = dataset.mask_flag_enums[0]
    has_mask = MaskFlags.per_dataset in flags
    has_mask &= MaskFlags.alpha not in flags or len(bands) < dataset.count
    lock = threading.Lock()

    def window(rows: slice, columns: slice) -> Array:
        place = (rows.start, rows.stop), (columns.start, columns.stop)
        try:
            with lock:
                values: Array = dataset.read(bands, window=place, masked=has_mask)
        except rasterio.errors.RasterioError as error:
            raise InputError(
                f"{path} is cut short or damaged near row {rows.start}; copy or save it again."
            ) from error
        return values

    is_point = dataset.tags().get("AREA_OR_POINT") == "Point"
    is_placed = dataset.crs or not transform.is_identity
    return Raster(
        str(path),
        (len(bands), dataset.height, dataset.width),
        np.dtype(dataset.dtypes[0]),
        window,
        Georeferencing(tuple(transform)[:6], dataset.crs, is_point) if is_placed else None,
        dataset.nodata,
        labels={
            label: tuple(getattr(dataset, label)[band - 1] for band in bands)
            for label in ("descriptions", "scales", "offsets", "units")
        },
        has_mask=has_mask,
        is_flat=len(bands) == 1,
    )


def _is_opacity(dataset: Any, band: int) -> bool:
    """Nearly all of a true alpha band is either clear or opaque."""
    with reading(Path(dataset.name), "GeoTIFF"):
        sample = dataset.read(band, out_shape=(min(64, dataset.height), min(64, dataset.width)))
    return bool(np.mean((sample == 0) | (sample == sample.max())) > 0.9)


def _footprint(raster: Raster) -> Indices | None:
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


@contextmanager
def block_cache(size: int, rasters: Sequence[Raster]) -> Iterator[None]:
    """Hold GDAL's cache to `size` bytes, if these rasters use it. Its default is 5% of memory."""
    if not any(raster.labels or raster.georeferencing for raster in rasters):
        yield
        return
    import rasterio

    with rasterio.Env(GDAL_CACHEMAX=size):
        yield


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
    mapped = partial(np.memmap, path, dtype, "r+", blank.offset, bands_shape)
    del blank
    if hasattr(os, "posix_fallocate"):  # a full disk would kill a process that writes to a map
        with Path(path).open("r+b") as file:
            os.posix_fallocate(file.fileno(), 0, Path(path).stat().st_size)

    def write_mapped(values: Array, row: int, column: int) -> None:
        height, width = values.shape[-2:]
        mapped()[:, row : row + height, column : column + width] = values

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
    with warnings.catch_warnings(action="ignore"):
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
            tiled=min(height, width) > _BLOCK,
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
    if path.stat().st_size < math.prod(shape) * np.dtype(dtype).itemsize:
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
