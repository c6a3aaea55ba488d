"""Long exposures: each case of an ensemble, summed over its frames."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prewhiten.io.ensemble import Ensemble
from prewhiten.io.lazy import LazyArray
from prewhiten.io.stored import Stored
from prewhiten.progress import track

__all__ = ["long_exposures"]


@dataclass(frozen=True, eq=False)
class _Sums(LazyArray):
    sequences: Ensemble

    def read_into(self, run: NDArray[Any], start: int) -> None:
        """The run must lie within one case."""
        sequences, pixels = self.sequences, math.prod(self.shape[-2:])
        case, first = divmod(start, pixels)
        raw = np.empty(run.size, sequences.stored.values.dtype)
        run[...] = 0
        with np.errstate(invalid="ignore", over="ignore"):
            for frame in range(sequences.frames):
                sequences.read_into(raw, case, frame * pixels + first)
                run += sequences.stored.physical(raw)
        sequences.require_finite(run)

    def load(self) -> NDArray[Any]:
        sums = np.empty((self.sequences.chosen.size, *self.shape[-2:]))
        with np.errstate(invalid="ignore", over="ignore"):
            for chunk in track(self.sequences.chunks(), "Summing frames"):
                self.sequences.read(chunk).sum(axis=1, out=sums[chunk])
        self.sequences.require_finite(sums)
        return sums.reshape(self.shape)


def long_exposures(ensemble: Ensemble, room: int) -> Ensemble:
    """The sums are made at once if they fit in `room` bytes, and else whenever they are read."""
    sums = _Sums((*ensemble.chosen.shape, *ensemble.image_shape), np.dtype(np.float64), ensemble)
    values = sums.load() if sums.nbytes <= room else sums
    return Ensemble.of(Stored(f"{ensemble.name}, summed over frames,", values), case_axes=2)
