"""Long exposures: each case of an ensemble, summed over its frames."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prewhiten.io.ensemble import Ensemble
from prewhiten.io.lazy import LazyArray
from prewhiten.io.stored import Stored, physical
from prewhiten.progress import track

__all__ = ["long_exposures"]


@dataclass(frozen=True, eq=False)
class _Sums(LazyArray):
    sequences: Ensemble
    threads: int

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
        sequences = self.sequences.flattened()
        sums, chunks = np.empty((len(sequences), *self.shape[-2:])), sequences.chunks()

        @np.errstate(invalid="ignore", over="ignore")
        def add_frames(chunk: slice) -> None:
            stored = sequences.stored
            total = sequences[chunk].slab().alone().sum(axis=1, dtype=np.float64)
            sums[chunk] = physical(total, stored.scale, sequences.frames * stored.offset)

        # Only arrays in memory are summed side by side; files are read in turn.
        with ThreadPoolExecutor(self.threads if sequences.stored.is_resident else 1) as pool:
            for _ in track(pool.map(add_frames, chunks), "Summing frames", len(chunks)):
                pass
        self.sequences.require_finite(sums)
        return sums.reshape(self.shape)


def long_exposures(ensemble: Ensemble, room: int, threads: int) -> Ensemble:
    """The sums are made at once if they fit in `room` bytes, and else whenever they are read."""
    sums = _Sums(
        (*ensemble.chosen.shape, *ensemble.image_shape), np.dtype(np.float64), ensemble, threads
    )
    values = sums.load() if sums.nbytes <= room else sums
    return Ensemble.of(Stored(f"{ensemble.name}, summed over frames,", values), case_axes=2)
