"""Cases that were read one by one, as one array."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prewhiten.arrays import shape_text
from prewhiten.errors import InputError
from prewhiten.io.lazy import LazyArray
from prewhiten.io.stored import Stored
from prewhiten.progress import track

__all__ = ["stack"]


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


def stack(name: str, cases: Sequence[Stored], files: Sequence[str] = ()) -> Stored:
    """Stack the cases, in the narrowest type that holds them all."""
    first = cases[0]
    for case in cases:
        if case.values.shape != first.values.shape:
            raise InputError(
                f"{case.name} is {shape_text(case.values.shape)}, but {first.name} is "
                f"{shape_text(first.values.shape)}. Keep only cases of one shape in {name}."
            )
    differ = len({(case.scale, case.offset) for case in cases}) > 1
    types = {np.dtype(np.float64)} if differ else {case.values.dtype for case in cases}
    dtype = np.result_type(*types) if len(types) > 1 else types.pop()
    values = _Stack((len(cases), *first.values.shape), dtype, tuple(cases), differ)
    scaling = (1.0, 0.0) if differ else (first.scale, first.offset)
    whole = Stored(name, values, *scaling, files=tuple(files))
    return whole.resident() if any(case.is_resident for case in cases) else whole
