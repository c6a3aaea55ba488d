"""MATLAB files, whose arrays are rows x columns x [frames x] cases.

A struct's field is named ``study.absent``. A list of images, which is a cell array or one field
of a struct array, counts as their stack.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from scipy.io.matlab import loadmat, matfile_version, whosmat

from prewhiten.errors import InputError
from prewhiten.io.formats.choice import pick_image
from prewhiten.io.formats.matlab_elements import variables
from prewhiten.io.formats.values import require_bytes
from prewhiten.io.limits import require_room
from prewhiten.io.stored import Stored

__all__ = ["read"]

_INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
_NUMERIC_CLASSES = {"double", "single", "logical", *_INTEGERS}


class _Array(NamedTuple):
    shape: tuple[int, ...]  # as MATLAB gives it
    load: Callable[[], Any]


_Named = Iterator[tuple[str, _Array]]


def read(path: Path, name: str, wanted: str | None) -> Stored:
    with path.open("rb") as stream:
        if (version := matfile_version(stream)[0]) < 2:
            own = (wanted or "").partition(".")[0]
            pairs = variables(path, own) if version else _version_4(path, stream, own)
            return _chosen(path, name, wanted, (_classic(path, *pair) for pair in pairs))
    import h5py

    from prewhiten.io.formats.hdf5_links import member

    with h5py.File(path, "r") as file:
        found = (_in_hdf5(path, key, member(file, key)) for key in file if not key.startswith("#"))
        return _chosen(path, name, wanted, found)


def _version_4(path: Path, stream: IO[bytes], wanted: str) -> Iterable[tuple[str, Any]]:
    """As `variables`. This version has no compression."""
    listed = {name: shape for name, shape, kind in whosmat(stream) if kind in _NUMERIC_CLASSES}
    names = [wanted] if wanted in listed else [*listed]
    require_bytes(sum(math.prod(listed[name]) for name in names), path.stat().st_size)
    return dict(loadmat(stream, variable_names=names)).items()


def _chosen(path: Path, name: str, wanted: str | None, found: Iterator[_Named]) -> Stored:
    arrays = {key: array for variable in found for key, array in variable}
    if not arrays:
        raise InputError(
            f"{path} holds no full numeric array, nor a cell array of images of one size; "
            "save the cases as rows x columns x cases."
        )
    values = arrays[pick_image(path, {key: a.shape for key, a in arrays.items()}, wanted)].load()
    cases_first = values.transpose(*range(values.ndim - 1, 1, -1), 0, 1)
    return Stored.of(name, cases_first.copy())


def _classic(path: Path, name: str, value: Any) -> _Named:
    """The arrays in a variable of a file before version 7.3."""
    if type(value) is not np.ndarray or not value.size:  # sparse, or an object
        return
    if value.dtype.names:
        for field in value.dtype.names:
            member = value[field]
            yield from _classic(
                path, f"{name}.{field}", member.item() if member.size == 1 else member
            )
    elif value.dtype.kind == "O":
        cells = [dict(_classic(path, name, cell)) for cell in value.flat]
        yield from _listed(path, name, value.shape, cells)
    elif value.dtype.kind in "biufc":
        yield name, _Array(value.shape, lambda: value)


def _in_hdf5(path: Path, name: str, item: Any) -> _Named:
    """The arrays in a variable of a version 7.3 file, which has every shape reversed."""
    import h5py

    from prewhiten.io.formats.hdf5 import loaded
    from prewhiten.io.formats.hdf5_links import member

    def load() -> Any:
        values = loaded(f"{path}:{name}", item).T
        return values["real"] + 1j * values["imag"] if values.dtype.names else values

    if "MATLAB_empty" in item.attrs or "MATLAB_sparse" in item.attrs:
        return
    if isinstance(item, h5py.Group):
        for field in item:
            yield from _in_hdf5(path, f"{name}.{field}", member(item, field))
    elif h5py.check_ref_dtype(item.dtype):
        references = loaded(f"{path}:{name}", item).flat
        cells = [dict(_in_hdf5(path, name, item.file[cell])) for cell in references]
        yield from _listed(path, name, item.shape, cells)
    elif np.asarray(item.attrs.get("MATLAB_class", "double"), str).item() in _NUMERIC_CLASSES:
        yield name, _Array(item.shape[::-1], load)


def _listed(path: Path, name: str, shape: Sequence[int], cells: list[dict[str, _Array]]) -> _Named:
    """The cells as one stack. A grid of cells has no evident order, so it is passed over."""
    arrays = [cell[name] for cell in cells if name in cell]
    if len(arrays) == len(cells) == max(shape) and len({array.shape for array in arrays}) == 1:
        stacked = *arrays[0].shape, len(arrays)

        def load() -> Any:
            require_room(path, stacked, arrays[0].load().itemsize)  # cells may share one array
            return np.stack([array.load() for array in arrays], axis=-1)

        yield name, _Array(stacked, load)
