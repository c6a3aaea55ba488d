"""Datasets of HDF5 files, with the scaling and fill value of the CF conventions."""

import math
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from prewhiten.errors import InputError
from prewhiten.io.formats.choice import pick_image
from prewhiten.io.formats.hdf5_links import member, source_files
from prewhiten.io.formats.values import holds, on_disk, scaled
from prewhiten.io.limits import require_likely, require_memory
from prewhiten.io.stored import Stored

__all__ = ["loaded", "read"]


def read(path: Path, name: str, wanted: str | None) -> Stored:
    with h5py.File(path, "r") as file:
        dataset = member(file, wanted) if wanted else None
        if not isinstance(dataset, h5py.Dataset):
            dataset = member(file, pick_image(path, _shapes(file), wanted))
        fill = _number(dataset, "_FillValue", math.nan)
        stored = _values(name, dataset, is_described=dataset.file == file and math.isnan(fill))
        if not math.isnan(fill) and holds(stored, fill):
            stored = Stored.of(name, np.ma.masked_equal(stored.array(), fill))
        scale, offset = _number(dataset, "scale_factor", 1), _number(dataset, "add_offset", 0)
        return scaled(stored, scale, offset)


def loaded(name: str, dataset: Any) -> Any:
    """The dataset's values, in memory."""
    if dataset.chunks and len(dataset.chunks) != dataset.ndim:  # the library would never return
        raise ValueError("its chunks and its values differ in their number of axes")
    # A whole chunk is unpacked at once, and may be larger than the dataset.
    size = max(math.prod(dataset.shape), math.prod(dataset.chunks or ())) * dataset.dtype.itemsize
    require_likely(name, size, sum(file.stat().st_size for file in source_files(dataset)))
    require_memory(name, size)
    if dataset.size and not (dataset.id.get_storage_size() or dataset.is_virtual):
        raise InputError(f"{name} was created, but no values were written to it; save it again.")
    try:
        return dataset[()]
    except OSError as error:
        if all(map(h5py.h5z.filter_avail, dataset.filter_ids)):
            raise
        raise InputError(
            f"{name} is compressed by a plugin that h5py lacks. Save it with gzip compression, "
            "or set HDF5_PLUGIN_PATH to the plugin's folder."
        ) from error


def _shapes(file: Any) -> dict[str, tuple[int, ...]]:
    shapes = {}

    def note(name: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset) and item.dtype.kind in "biufc" and item.size:
            shapes[name] = item.shape

    file.visititems(note)
    return shapes


def _values(name: str, dataset: Any, is_described: bool) -> Stored:
    first_byte = dataset.id.get_offset()  # None unless the values are contiguous
    is_plain = dataset.dtype.kind in "iuf" and dataset.ndim and dataset.id.get_storage_size()
    if first_byte and is_plain and dataset.id.get_type() == h5py.h5t.py_create(dataset.dtype):
        home = Path(dataset.file.filename)  # a link may have led to another file
        return on_disk(
            name, home, dataset.dtype, dataset.shape, first_byte, () if is_described else None
        )
    return Stored.of(name, loaded(name, dataset))


def _number(dataset: Any, attribute: str, default: float) -> float:
    return float(np.asarray(dataset.attrs.get(attribute, default)).item())
