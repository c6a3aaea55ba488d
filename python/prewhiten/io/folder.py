"""Which files of a folder are its cases, and in what order."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from prewhiten.errors import InputError
from prewhiten.io.formats import KINDS, is_dicom, kind_of, read_file
from prewhiten.io.formats.choice import source_text
from prewhiten.io.stack import stack
from prewhiten.io.stored import Stored
from prewhiten.progress import track

__all__ = ["read_folder"]

Kinds = dict[str, list[Path]]

_ARRAY_KINDS = ("NumPy", "FITS")


def read_folder(folder: Path, wanted: str | None) -> Stored:
    """Read the folder's one file, its DICOM series, or a case from each of its files."""
    paths = _visible(folder, folder.iterdir())
    kinds = _kinds(folder, paths)
    if wanted and (asked := [kinds[kind] for kind in kinds if kind.lower() == wanted.lower()]):
        return _read_cases(folder, asked[0], None)

    arrays = [path for path in paths if kind_of(path) in _ARRAY_KINDS]
    series = kinds.get("DICOM", [])
    # A name beside a series is one of its numbers or descriptions.
    if len(series) > 1 and (not arrays or (wanted and len(series) > len(arrays))):
        return _read_cases(folder, series, wanted)
    if arrays:
        return _read_arrays(folder, arrays, kinds, wanted)
    return _read_cases(folder, _main_kind(folder, paths, kinds), wanted)


def _kinds(folder: Path, paths: list[Path]) -> Kinds:
    kinds: Kinds = {}
    for path in paths:
        if (kind := kind_of(path)) and kind != "DICOM":
            kinds.setdefault(kind, []).append(path)
    if series := _dicom_files(folder, paths):
        kinds["DICOM"] = series
    return kinds


def _read_arrays(folder: Path, arrays: list[Path], kinds: Kinds, wanted: str | None) -> Stored:
    """Read the NumPy and FITS files, unless they may be the masks or signals of other cases."""
    rivals = [len(files) for kind, files in kinds.items() if kind not in (*_ARRAY_KINDS, "PNG")]
    if len(kinds.get("DICOM", ())) > 1 or max(rivals, default=0) > len(arrays):
        raise _mixture(folder, kinds)
    cases, lone = len(arrays), None
    if cases == 1:
        lone = read_file(arrays[0], wanted)
        if lone.values.ndim > 2:
            cases = lone.values.shape[0]
        elif rivals:  # the other file may hold a whole ensemble
            raise _mixture(folder, kinds)
    stems = {path.stem for path in arrays}
    if sum(path.stem not in stems for path in kinds.get("PNG", ())) > cases:
        raise _mixture(folder, kinds)
    return lone or _read_cases(folder, arrays, wanted)


def _visible(folder: Path, paths: Iterable[Path]) -> list[Path]:
    """In natural order, which has case2 before case10."""

    def order(name: str) -> tuple[list[str | int], str]:
        pieces = re.split(r"([0-9]+)", name.casefold())
        return [int(piece) if odd % 2 else piece for odd, piece in enumerate(pieces)], name

    named = {str(path.relative_to(folder)): path for path in paths}
    return [named[name] for name in sorted(named, key=order) if "/." not in f"/{name}"]


def _dicom_files(folder: Path, paths: list[Path]) -> list[Path]:
    """On a disc, the DICOMDIR lies above the folders that hold the images."""

    def is_index(path: Path) -> bool:
        return path.name.upper().startswith("DICOMDIR")

    def images(paths: list[Path]) -> list[Path]:
        return [path for path in paths if not is_index(path) and is_dicom(path)]

    is_disc = any(map(is_index, paths))
    return images(paths) or (images(_visible(folder, folder.rglob("*"))) if is_disc else [])


def _main_kind(folder: Path, paths: list[Path], kinds: Kinds) -> list[Path]:
    """Pass over previews, and a file of settings beside many cases. Anything else is a guess."""
    if not kinds:
        inner = next((path for path in paths if path.is_dir()), None)
        advice = f"give a folder inside it, such as {inner}" if inner else "check the path"
        raise InputError(f"{folder} holds no {KINDS} files; {advice}.")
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


def _read_cases(folder: Path, paths: list[Path], wanted: str | None) -> Stored:
    if len(paths) == 1:
        return read_file(paths[0], wanted)
    if is_dicom(paths[0]):
        from prewhiten.io.formats.dicom import read_series

        return read_series(folder, paths, wanted)
    cases = [_unmapped(read_file(path, wanted)) for path in track(paths, "Opening")]
    return stack(str(folder), cases, [*map(str, paths)])


def _unmapped(file: Stored) -> Stored:
    """A mapped array holds its file open, and a process may hold only so many."""
    return replace(file, values=np.array(file.values, order="C")) if file.is_resident else file
