""".npy and .npz files."""

from pathlib import Path
from zipfile import ZipFile

import numpy as np

from prewhiten.errors import InputError
from prewhiten.io.formats.choice import pick, require_unnamed
from prewhiten.io.formats.values import left_on_disk
from prewhiten.io.stored import Stored

__all__ = ["read"]


def read(path: Path, name: str, wanted: str | None) -> Stored:
    try:
        return (_read_npy if path.name.lower().endswith(".npy") else _read_npz)(path, name, wanted)
    except ValueError as error:
        if isinstance(error, InputError) or "object" not in str(error).lower():
            raise
        raise InputError(
            f"{path} holds pickled Python objects, which are never loaded because they can "
            "run code. Save a plain numeric array instead."
        ) from error


def _read_npy(path: Path, name: str, wanted: str | None) -> Stored:
    require_unnamed(path, wanted)
    mapped = np.lib.format.open_memmap(path, mode="r")
    return left_on_disk(Stored.of(name, mapped), mapped, path, mapped.offset)


def _read_npz(path: Path, name: str, wanted: str | None) -> Stored:
    with path.open("rb") as stream, np.lib.npyio.NpzFile(stream) as archive:
        if wanted not in archive.files:
            wanted = pick(path, _shapes(path), wanted)
        return Stored.of(name, archive[wanted])


def _shapes(path: Path) -> dict[str, tuple[int, ...]]:
    """From the headers alone, since the arrays may be large."""
    with ZipFile(path) as archive:
        members = (member for member in archive.namelist() if member.endswith(".npy"))
        return {member.removesuffix(".npy"): _shape(archive, member) for member in members}


def _shape(archive: ZipFile, member: str) -> tuple[int, ...]:
    with archive.open(member) as stream:
        if np.lib.format.read_magic(stream) == (1, 0):
            return np.lib.format.read_array_header_1_0(stream)[0]
        return np.lib.format.read_array_header_2_0(stream)[0]
