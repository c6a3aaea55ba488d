"""Which files of a folder are its cases, and in what order."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from prewhiten.errors import InputError
from prewhiten.io.alike import read_each
from prewhiten.io.formats import KINDS, is_dicom, kind_of, read_file
from prewhiten.io.formats.choice import source_text
from prewhiten.io.limits import require_memory
from prewhiten.io.stack import stack
from prewhiten.io.stored import Stored

__all__ = ["read_folder"]

Kinds = dict[str, list[str]]  # paths are text here, since a Path costs as much as opening its file

_ARRAY_KINDS = ("NumPy", "FITS")
_DIGITS = re.compile("([0-9]+)")
_MOST_FILES = 1_000_000


def read_folder(folder: Path, wanted: str | None) -> Stored:
    """Read the folder's one file, its DICOM series, or a case from each of its files."""
    paths, inner = _listing(folder)
    kinds = _kinds(paths, inner)
    if not kinds:
        advice = f"give a folder inside it, such as {inner[0]}" if inner else "check the path"
        raise InputError(f"{folder} holds no {KINDS} files; {advice}.")
    if wanted and (asked := [kinds[kind] for kind in kinds if kind.lower() == wanted.lower()]):
        return _read_cases(folder, asked[0], None)

    arrays = [path for kind in _ARRAY_KINDS for path in kinds.get(kind, ())]
    if kinds.keys() >= {*_ARRAY_KINDS}:
        arrays.sort(key=_natural_order)
    series = kinds.get("DICOM", [])
    # A name beside a series is one of its numbers or descriptions.
    if len(series) > 1 and (not arrays or (wanted and len(series) > len(arrays))):
        return _read_cases(folder, series, wanted)
    if arrays:
        return _read_arrays(folder, arrays, kinds, wanted)
    return _read_cases(folder, _main_kind(folder, kinds), wanted)


def _kinds(paths: list[str], inner: list[str]) -> Kinds:
    kinds: Kinds = {}
    for path in paths:
        if (kind := kind_of(path)) and kind != "DICOM":
            kinds.setdefault(kind, []).append(path)
    if series := _dicom_files(paths, inner):
        kinds["DICOM"] = series
    return kinds


def _read_arrays(folder: Path, arrays: list[str], kinds: Kinds, wanted: str | None) -> Stored:
    """Read the NumPy and FITS files, unless they may be the masks or signals of other cases."""
    rivals = [len(files) for kind, files in kinds.items() if kind not in (*_ARRAY_KINDS, "PNG")]
    if len(kinds.get("DICOM", ())) > 1 or max(rivals, default=0) > len(arrays):
        raise _mixture(folder, kinds)
    cases, lone = len(arrays), None
    if cases == 1:
        lone = read_file(Path(arrays[0]), wanted)
        if lone.values.ndim > 2:
            cases = lone.values.shape[0]
        elif rivals:  # the other file may hold a whole ensemble
            raise _mixture(folder, kinds)
    stems = {path.rpartition(".")[0] for path in arrays}
    if sum(path.rpartition(".")[0] not in stems for path in kinds.get("PNG", ())) > cases:
        raise _mixture(folder, kinds)
    return lone or _read_cases(folder, arrays, wanted)


def _listing(folder: Path) -> tuple[list[str], list[str]]:
    """The visible files, and the visible folders."""
    files: list[str] = []
    folders: list[str] = []
    with os.scandir(folder) as entries:
        for count, entry in enumerate(entries):
            if count == _MOST_FILES:
                raise InputError(
                    f"{folder} holds more than {_MOST_FILES:,} files; save many cases in each."
                )
            if not entry.name.startswith("."):
                (folders if entry.is_dir() else files).append(entry.name)
    prefix = str(folder / "_")[:-1]
    files, folders = (
        [prefix + n for n in sorted(one, key=_natural_order)] for one in (files, folders)
    )
    return files, folders


def _natural_order(name: str) -> tuple[list[Any], str]:
    """It has case2 before case10."""
    pieces: list[Any] = _DIGITS.split(name.casefold())
    pieces[1::2] = map(int, pieces[1::2])
    return pieces, name


def _dicom_files(paths: list[str], inner: list[str]) -> list[str]:
    """On a disc, the DICOMDIR lies above the folders that hold the images."""

    def is_index(path: str) -> bool:
        return path.rpartition(os.sep)[2].upper().startswith("DICOMDIR")

    def images(paths: list[str]) -> list[str]:
        return [path for path in paths if is_dicom(path) and not is_index(path)]

    def below(folders: list[str]) -> Iterator[str]:
        for folder in map(Path, folders):
            if not folder.is_symlink():  # it could lead in a circle
                files, others = _listing(folder)
                yield from (*files, *below(others))

    return images(paths) or (images([*below(inner)]) if inner and any(map(is_index, paths)) else [])


def _main_kind(folder: Path, kinds: Kinds) -> list[str]:
    """Pass over previews, and a file of settings beside many cases. Anything else is a guess."""
    if len(kinds) == 1:
        return kinds.popitem()[1]

    previews = len(kinds.get("PNG", ()))
    others = sorted((files for kind, files in kinds.items() if kind != "PNG"), key=len)
    *lesser, most = others
    if previews <= len(most) and all(len(files) == 1 < len(most) for files in lesser):
        return most
    raise _mixture(folder, kinds)


def _mixture(folder: Path, kinds: Kinds) -> InputError:
    listing = ", ".join(f"{kind} ({len(files)})" for kind, files in kinds.items())
    example = source_text(folder, max(kinds, key=lambda kind: len(kinds[kind])))
    return InputError(
        f"{folder} holds files of several kinds: {listing}. Name one file, or pick the kind that "
        f"holds the cases, as in {example}"
    )


def _read_cases(folder: Path, paths: list[str], wanted: str | None) -> Stored:
    if len(paths) == 1:
        return read_file(Path(paths[0]), wanted)
    if is_dicom(paths[0]):
        from prewhiten.io.formats.dicom import read_series

        return read_series(folder, [*map(Path, paths)], wanted)
    cases = []
    for case in read_each(paths, wanted):
        if isinstance(values := case.values, np.ndarray):
            require_memory(folder, len(paths) * values.nbytes)
            # A mapped array holds its file open, and a process may hold only so many.
            case = replace(case, values=np.array(values, order="C"))
        cases.append(case)
    return stack(str(folder), cases, paths)
