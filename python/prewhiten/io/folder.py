"""A folder with a case in each file, as one array."""

import math
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prewhiten.arrays import shape_text
from prewhiten.errors import InputError
from prewhiten.io.formats import SUFFIXES, has_known_suffix, read_file
from prewhiten.io.lazy import LazyArray
from prewhiten.io.stored import Stored
from prewhiten.progress import track

__all__ = ["read_folder"]


@dataclass(frozen=True, eq=False)
class _Stack(LazyArray):
    files: tuple[Stored, ...]
    applies_scaling: bool  # where the files' scalings differ, none can be put off

    def read_into(self, run: NDArray[Any], start: int) -> None:
        size = math.prod(self.shape) // len(self.files)
        while run.size:
            file, first = self.files[start // size], start % size
            part, run = run[: size - first], run[size - first :]
            if file.values.dtype == self.dtype and not self.applies_scaling:
                file.read_into(part, first)
            else:
                raw = np.empty(part.size, file.values.dtype)
                file.read_into(raw, first)
                part[...] = file.physical(raw) if self.applies_scaling else raw
            start += part.size

    def load(self) -> NDArray[Any]:
        values = np.empty(self.shape, self.dtype)
        for run_number, run in enumerate(track(values.reshape(len(self.files), -1), "Reading")):
            self.read_into(run, run_number * run.size)
        return values


def _natural_order(path: Path) -> tuple[list[str | int], str]:
    """Sorts case2 before case10."""
    pieces = re.split(r"([0-9]+)", path.name.casefold())
    return [int(piece) if odd % 2 else piece for odd, piece in enumerate(pieces)], path.name


def _unmapped(file: Stored) -> Stored:
    """A mapped array holds its file open, and a process may hold only so many."""
    return replace(file, values=np.array(file.values, order="C")) if file.is_resident else file


def read_folder(folder: Path, wanted: str | None) -> Stored:
    """Stack the files' cases, in the narrowest type that holds them all."""
    visible = (path for path in folder.iterdir() if not path.name.startswith("."))
    paths = sorted(filter(has_known_suffix, visible), key=_natural_order)
    if not paths:
        raise InputError(f"{folder} holds no {SUFFIXES} files; check the path.")
    if len(paths) == 1:
        return read_file(paths[0], wanted)

    files = tuple(_unmapped(read_file(path, wanted)) for path in track(paths, "Opening"))
    first = files[0]
    for file in files:
        if file.values.shape != first.values.shape:
            raise InputError(
                f"{file.name} is {shape_text(file.values.shape)}, but {first.name} is "
                f"{shape_text(first.values.shape)}. Keep only cases of one shape in the folder."
            )
    differ = len({(file.scale, file.offset) for file in files}) > 1
    types = {np.dtype(np.float64)} if differ else {file.values.dtype for file in files}
    dtype = np.result_type(*types) if len(types) > 1 else types.pop()
    stack = _Stack((len(files), *first.values.shape), dtype, files, differ)
    scaling = (1.0, 0.0) if differ else (first.scale, first.offset)
    whole = Stored(str(folder), stack, *scaling, files=tuple(map(str, paths)))
    return whole.resident() if any(file.is_resident for file in files) else whole
