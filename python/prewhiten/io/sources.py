"""Whatever a user may give for an array: the array itself, a file, or a folder of files."""

import os
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from prewhiten.arrays import Floats
from prewhiten.errors import InputError
from prewhiten.io.folder import read_folder
from prewhiten.io.formats import read_file
from prewhiten.io.formats.choice import split_source
from prewhiten.io.stored import Stored, first_place

__all__ = ["Source", "read", "read_finite", "read_floats", "require_finite"]

Source = ArrayLike | str | os.PathLike[str]


def read(source: Source, role: str) -> Stored:
    """Read `source`. Messages call a bare array by its `role`, such as "absent"."""
    if isinstance(source, np.ndarray) or not isinstance(source, str | os.PathLike):
        return Stored.of(role, source)
    try:
        path, wanted = split_source(source)
        return read_folder(path, wanted) if path.is_dir() else _read_existing(path, wanted)
    except OSError as error:
        raise InputError(
            f"{error.filename or source} cannot be read ({error.strerror}); check the path and "
            "its permissions."
        ) from error


def read_floats(source: Source, role: str) -> tuple[str, Floats]:
    """Read a small array whole, and return its name and its values."""
    stored = read(source, role)
    return stored.name, stored.physical(stored.array())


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
