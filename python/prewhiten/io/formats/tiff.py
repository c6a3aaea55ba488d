"""TIFF images, stacks of pages and ImageJ hyperstacks."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from tifffile import PHOTOMETRIC, TiffFile

from prewhiten.errors import InputError
from prewhiten.io.formats.choice import pick
from prewhiten.io.formats.failures import held_log
from prewhiten.io.formats.values import grey, on_disk, scaled
from prewhiten.io.limits import beside, require_likely, require_memory
from prewhiten.io.stack import stack
from prewhiten.io.stored import Stored

__all__ = ["decoded", "opened", "read"]

# tifffile logs these as mere warnings, and returns zeros for what it lacks.
_LOSSES = ("missing", "failed to read", "segments", "invalid offset")
_INCIDENTAL_TAGS = ("DateTime", "DocumentName", "PageName")


def read(path: Path, name: str, wanted: str | None) -> Stored:
    with opened(path) as file:
        every: list[Any] = [one for one in file.series if not one.keyframe.is_reduced]
        every = every or file.series
        shapes = {str(number): one.shape for number, one in enumerate(every)}
        # A file that was written a page at a time has a series for each page.
        is_paged = len(set(shapes.values())) == 1 and {one.axes for one in every} <= {"YX", "YXS"}
        if is_paged and len(every) > 1 and wanted is None:
            _require_likely(path, every[0], sum(one.nbytes for one in every))
            stored = stack(name, [_values(path, name, one) for one in every])
        else:
            stored = _values(path, name, every[int(pick(path, shapes, wanted))])
        return _calibrated(stored, file.imagej_metadata or {})


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """The file. A loss that tifffile only logs is raised, in place of any error that follows."""
    with held_log("tifffile") as log, TiffFile(path, is_ndtiff=False) as file:
        _require_parts_beside(path, file)
        try:
            yield file
        finally:
            _require_whole(log)


def _require_parts_beside(path: Path, file: Any) -> None:
    """tifffile opens whatever files an OME description names."""
    if file.is_ome:
        from xml.etree import ElementTree

        with suppress(ElementTree.ParseError):  # then tifffile ignores it too
            root = ElementTree.fromstring(file.ome_metadata)
            others = (one for one in root.iter() if one.text != root.get("UUID"))
            for name in {one.get("FileName", "") for one in others if one.tag.endswith("UUID")}:
                # A file that was renamed still names itself as it was.
                if Path(name).name != name or (path.parent / name).is_symlink():
                    beside(path, name)


def _require_likely(path: Path, series: Any, size: int) -> None:
    files = {page.parent for page in series if page} if series.is_multifile else {series.parent}
    require_likely(path, size, sum(file.filehandle.size for file in files))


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
        tags = [tag for tag in map(page.tags.get, _INCIDENTAL_TAGS) if tag and tag.count > 8]
        texts = [(tag.valueoffset, tag.valueoffset + tag.count) for tag in tags]
        return on_disk(name, path, dtype, series.shape, series.dataoffset, texts)

    values = decoded(path, series)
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


def decoded(path: Path, series: Any) -> Any:
    """The values of a series, in memory."""
    # A whole tile is unpacked at once, and may be larger than the image.
    size = max(series.nbytes, math.prod(series.keyframe.chunks) * series.dtype.itemsize)
    _require_likely(path, series, size)
    require_memory(path, size)
    # tifffile would fill in the missing ones with zeros, however many they are.
    if len(series.keyframe.dataoffsets) < math.prod(series.keyframe.chunked):
        raise ValueError("it has too few strips or tiles for its size")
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
