"""Whatever a user may give for an array: the array itself, a file, or a folder of files."""

import os
import re
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from prewhiten.arrays import Floats, shape_text
from prewhiten.errors import InputError
from prewhiten.io.formats import SUFFIXES, has_known_suffix, read_file
from prewhiten.io.stored import Stored, first_place
from prewhiten.progress import track

__all__ = ["Source", "read", "read_finite", "read_floats", "require_finite", "split_source"]

Source = ArrayLike | str | os.PathLike[str]


def split_source(source: str | os.PathLike[str]) -> tuple[Path, str | None]:
    """Split ``file.npz:name`` into the path and the name of an array in it."""
    path, colon, wanted = os.fspath(source).rpartition(":")
    if colon and path and not Path(source).exists() and Path(path).exists():
        return Path(path), wanted
    return Path(source), None


def read(source: Source, role: str) -> Stored:
    """Read `source`. Messages call a bare array by its `role`, such as "absent"."""
    if not isinstance(source, str | os.PathLike):
        return Stored.of(role, source)
    try:
        path, wanted = split_source(source)
        return _read_folder(path, wanted) if path.is_dir() else _read_existing(path, wanted)
    except OSError as error:
        raise InputError(
            f"{error.filename or source} cannot be read ({error.strerror}); check the path and "
            "its permissions."
        ) from error


def read_floats(source: Source, role: str) -> tuple[str, Floats]:
    """Read a small array whole, and return its name and its values."""
    stored = read(source, role)
    return stored.name, stored.physical(stored.values)


def require_finite(name: str, values: Floats) -> Floats:
    if (bad := ~np.isfinite(values)).any():
        where = f" at index {first_place(bad)}" if values.ndim else ""
        raise InputError(f"{name} is {values[bad][0]}{where}; give finite values.")
    return values


def read_finite(source: Source, role: str) -> tuple[str, Floats]:
    name, values = read_floats(source, role)
    return name, require_finite(name, values)


def _read_existing(path: Path, wanted: str | None) -> Stored:
    if not path.exists():
        raise InputError(f"{path} does not exist; check the path.")
    return read_file(path, wanted)


def _natural_order(path: Path) -> tuple[list[str | int], str]:
    """Sorts case2 before case10."""
    pieces = re.split(r"([0-9]+)", path.name.casefold())
    return [int(piece) if odd % 2 else piece for odd, piece in enumerate(pieces)], path.name


def _read_folder(folder: Path, wanted: str | None) -> Stored:
    """Stack one case from each file, in the narrowest type that holds them all."""
    visible = (path for path in folder.iterdir() if not path.name.startswith("."))
    paths = sorted(filter(has_known_suffix, visible), key=_natural_order)
    if not paths:
        raise InputError(f"{folder} holds no {SUFFIXES} files; check the path.")
    first = read_file(paths[0], wanted)
    if len(paths) == 1:
        return first

    stack = np.empty((len(paths), *first.values.shape), first.values.dtype)
    scaling = first.scale, first.offset
    for index, path in enumerate(track(paths, "Reading")):
        case = read_file(path, wanted) if index else first
        if case.values.shape != first.values.shape:
            raise InputError(
                f"{case.name} is {shape_text(case.values.shape)}, but {first.name} is "
                f"{shape_text(first.values.shape)}. Keep only cases of one shape in the folder."
            )
        values = case.values
        if (case.scale, case.offset) != scaling:
            if scaling != (1, 0):  # the files' scalings differ, so none can be put off
                stack[index:] = 0
                stack, scaling = first.physical(stack), (1, 0)
            values = case.physical(values)
        if not np.can_cast(values.dtype, stack.dtype):
            stack[index:] = 0
            stack = stack.astype(np.result_type(values.dtype, stack.dtype))
        stack[index] = values
    return Stored(str(folder), stack, *scaling, files=tuple(map(str, paths)))
