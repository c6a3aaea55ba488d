"""TIFF images, stacks of pages and ImageJ hyperstacks."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
from tifffile import PHOTOMETRIC, TiffFile

from prewhiten.errors import InputError
from prewhiten.io.formats.choice import pick
from prewhiten.io.formats.failures import held_log, require_room
from prewhiten.io.formats.values import grey, mapped_values, scaled
from prewhiten.io.stack import stack
from prewhiten.io.stored import Stored

__all__ = ["read"]

# tifffile logs these as mere warnings, and returns zeros for what it lacks.
_LOSSES = ("missing", "failed to read", "segments", "invalid offset")


def read(path: Path, name: str, wanted: str | None) -> Stored:
    with held_log("tifffile") as log, TiffFile(path) as file:
        every: list[Any] = [one for one in file.series if not one.keyframe.is_reduced]
        every = every or file.series
        _require_whole(log)
        shapes = {str(number): one.shape for number, one in enumerate(every)}
        # A file that was written a page at a time has a series for each page.
        is_paged = len(set(shapes.values())) == 1 and {one.axes for one in every} <= {"YX", "YXS"}
        if is_paged and len(every) > 1 and wanted is None:
            stored = stack(name, [_values(path, name, one) for one in every])
        else:
            stored = _values(path, name, every[int(pick(path, shapes, wanted))])
        _require_whole(log)
        return _calibrated(stored, file.imagej_metadata or {})


def _require_whole(log: list[logging.LogRecord]) -> None:
    for record in log:
        text = record.getMessage()
        if record.levelno >= logging.ERROR or any(loss in text.lower() for loss in _LOSSES):
            raise ValueError(text.rpartition("> ")[2])


def _values(path: Path, name: str, series: Any) -> Stored:
    page, file = series.keyframe, series.parent
    # ImageJ's palette is only for display.
    has_palette = page.photometric == PHOTOMETRIC.PALETTE and not file.is_imagej
    # tifffile itself writes an array of 3 or 4 images as planes of colour.
    is_array = series.kind == "shaped" and not series.axes.endswith("S")
    has_samples = "S" in series.axes and not is_array
    if series.dataoffset is not None and not (has_palette or has_samples or series.is_multifile):
        dtype = series.dtype.newbyteorder(file.byteorder)
        return mapped_values(name, path, dtype, series.shape, series.dataoffset)

    require_room(series.shape, series.dtype.itemsize)
    values = _decoded(path, series)
    if has_palette:
        values = grey(name, (page.colormap.T >> 8).astype(np.uint8)[values])
    elif has_samples:
        axis = series.axes.index("S")
        are_bands = page.photometric == PHOTOMETRIC.MINISBLACK and not any(page.extrasamples)
        if are_bands:
            values = np.ascontiguousarray(np.moveaxis(values, axis, -3))
        else:
            values = grey(name, np.moveaxis(values, axis, -1))
    return Stored.of(name, values)


def _decoded(path: Path, series: Any) -> Any:
    try:
        return series.asarray()
    except Exception as error:
        if not isinstance(error, ImportError) and "requires the 'imagecodecs'" not in str(error):
            raise
        raise InputError(
            f"{path} is compressed in a way that needs imagecodecs. "
            "Install it with: pip install imagecodecs"
        ) from error


def _calibrated(stored: Stored, imagej: dict[str, Any]) -> Stored:
    """ImageJ keeps signed and CT values as unsigned ones, with a function that restores them."""
    if "cf" not in imagej:
        return stored
    if imagej["cf"] != 0:
        raise InputError(
            f"{stored.name} has an ImageJ calibration that is not a straight line; "
            "convert it to 32-bit in ImageJ, which applies the calibration."
        )
    return scaled(stored, float(imagej["c1"]), float(imagej["c0"]))
