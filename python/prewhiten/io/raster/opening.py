"""Opening a raster from a file or an array."""

import math
import os
import shlex
import threading
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from prewhiten.arrays import shape_text
from prewhiten.errors import InputError
from prewhiten.io.formats import kind_of
from prewhiten.io.formats.failures import reading
from prewhiten.io.formats.values import require_described
from prewhiten.io.lazy import FileArray
from prewhiten.io.limits import require_likely
from prewhiten.io.raster.border import find_footprint
from prewhiten.io.raster.image import Array, Georeferencing, Raster
from prewhiten.io.sources import Source, read
from prewhiten.io.stored import Stored

__all__ = ["open_raster"]

_GEO_TAGS = (33550, 33922, 34264, 34735, 42113)  # scale, tie points, matrix, keys, nodata
# Left to choose, GDAL goes by the content, which may send it to other files or to the network.
_DRIVERS = {".jp2": "JP2OpenJPEG", ".img": "ENVI"}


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
    if isinstance(source, str | os.PathLike) and os.path.isfile(source):  # noqa: PTH113
        raster = _open_picture(Path(source))
    raster = raster or _from_stored(read(source, role))
    if nodata is not None:
        return replace(raster, nodata=float(nodata))
    if raster.nodata is None and (raster.georeferencing or raster.dtype.kind != "f"):
        footprint = find_footprint(raster)
        if footprint is not None:
            return replace(raster, nodata=0.0, footprint=footprint)
    return raster


def _open_picture(path: Path) -> Raster | None:
    """Open what `io.sources` would strip of its map, or turn from colour to grey."""
    if not os.access(path, os.R_OK):
        return None
    suffix, colours = path.suffix.lower(), None
    if suffix == ".vrt":
        raise InputError(
            f"{path} is a list of other files and addresses, which are never followed. Make one "
            f"file of it with: gdal_translate {shlex.quote(str(path))} image.tif"
        )
    if suffix in _DRIVERS:
        return _open_with_gdal(path, _DRIVERS[suffix])
    if kind_of(path) == "TIFF":
        from tifffile import PHOTOMETRIC

        from prewhiten.io.formats import tiff

        with reading(path, "TIFF"), tiff.opened(path) as file:
            page = file.pages.first
            sidecars = path.with_suffix(".tfw"), Path(f"{path}.aux.xml"), Path(f"{path}.msk")
            is_placed = any(tag in page.tags for tag in _GEO_TAGS) or any(
                map(Path.exists, sidecars)
            )
            is_colour = "S" in page.axes and page.photometric == PHOTOMETRIC.RGB
            if not is_placed and is_colour and len(file.pages) == 1:
                values = tiff.decoded(path, file.series[0]).reshape(page.shape)
                colours = np.moveaxis(values, page.axes.index("S"), 0)
        if is_placed:
            return _open_with_gdal(path, "GTiff")
    elif kind_of(path) == "PNG":
        from prewhiten.io.formats import png

        with reading(path, "PNG"):
            if png.is_colour(path):
                samples = np.moveaxis(png.decoded(path), -1, 0)
                colours = samples if len(samples) == 3 else _without_alpha(samples)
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


def _open_with_gdal(path: Path, driver: str) -> Raster:
    import rasterio

    with reading(path, driver):
        # GDAL opens a mask beside the file with any driver, and overviews too if they are allowed.
        for other in path.parent.iterdir():
            if other.name.lower() == f"{path.name}.msk".lower():
                with reading(other, "GTiff"):
                    rasterio.open(other.absolute(), driver="GTiff").close()
        dataset = rasterio.open(path.absolute(), driver=driver, OVERVIEW_LEVEL="NONE")
        if not dataset.count or "complex" in dataset.dtypes[0]:
            raise InputError(f"{path} holds no bands of real numbers; give intensities.")
        pixel_bytes = dataset.count * np.dtype(dataset.dtypes[0]).itemsize
        pixels = max(map(math.prod, (dataset.shape, *dataset.block_shapes)))
        require_likely(path, pixels * pixel_bytes, path.stat().st_size)
        if driver == "ENVI":  # GDAL takes a short file for a sparse one, and gives zeros
            offset = int(dataset.tags(ns="ENVI").get("header_offset", 0))
            require_described(path, offset, pixels * pixel_bytes)
        return _from_dataset(path, dataset)


def _from_dataset(path: Path, dataset: Any) -> Raster:
    import rasterio
    from rasterio.enums import ColorInterp, MaskFlags

    transform = dataset.transform
    bands = [
        band
        for band, meaning in zip(dataset.indexes, dataset.colorinterp, strict=True)
        # GDAL labels any fourth 8-bit band as alpha, although it is often near infrared.
        if meaning != ColorInterp.alpha or not _is_opacity(dataset, band)
    ]
    bands = bands or [*dataset.indexes]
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
    sample = dataset.read(band, out_shape=(min(64, dataset.height), min(64, dataset.width)))
    return bool(np.mean((sample == 0) | (sample == sample.max())) > 0.9)
