"""An image sequence, read some frames at a time."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from prewhiten.arrays import Floats, Indices, shape_text
from prewhiten.errors import InputError
from prewhiten.io.ensemble import Ensemble
from prewhiten.io.sources import Source, read

__all__ = ["Cube", "Moments", "is_constant"]

_CHUNK_VALUES = 1 << 20


class Moments(NamedTuple):
    """Of each pixel over time."""

    mean: Floats  # NaN where it is never known
    variance: Floats
    known: Floats  # the share of the frames in which it is


@dataclass(frozen=True, eq=False)
class Cube:
    """Frame j is the mean of the stored frames from ends[j] up to ends[j + 1]."""

    stored: Ensemble
    ends: Indices
    edit: Callable[[Floats, slice], None] | None = None  # applied in place to what is read
    is_dead: NDArray[np.bool_] | None = None  # pixels that an edit must not bring to life

    @classmethod
    def read(cls, source: Source) -> Self:
        stored = read(source, "The cube")
        shape = stored.values.shape
        if len(shape) < 2 or math.prod(shape[:-2]) != max(shape[:-2], default=1):
            raise InputError(
                f"{stored.name} is {shape_text(shape)}; give one sequence, as frames x rows x "
                "columns. Scan each wavelength or sequence by itself."
            )
        frames = Ensemble.of(stored, 2).flattened()
        return cls(frames, np.arange(len(frames) + 1))

    def __len__(self) -> int:
        return len(self.ends) - 1

    @property
    def name(self) -> str:
        return self.stored.name

    @property
    def shape(self) -> tuple[int, int]:
        return self.stored.image_shape

    def blank_frames(self) -> NDArray[np.bool_]:
        """Those that are constant, or know under a quarter as many pixels as the best."""
        known = np.zeros(len(self))
        for chunk, frames in self:
            known[chunk] = ~is_constant(frames) * np.count_nonzero(~np.isnan(frames), axis=(1, 2))
        return np.asarray(known < known.max() / 4)

    def taken(self, frames: Indices) -> Self:
        """Those stored frames, in that order."""
        return replace(self, stored=self.stored[frames], ends=np.arange(len(frames) + 1))

    def binned(self, most: int, angles: Floats, widest: float) -> tuple[Self, Floats]:
        """Average neighbours until about `most` frames remain, but never across an angle of more
        than `widest`. Also return the new frames' angles.
        """
        size, ends = math.ceil(len(self) / most), [0]
        for frame in range(1, len(self)):
            if frame - ends[-1] == size or abs(angles[frame] - angles[ends[-1]]) > widest:
                ends.append(frame)
        bounds = np.array([*ends, len(self)])
        return replace(self, ends=bounds), np.add.reduceat(angles, ends) / np.diff(bounds)

    def chunks(self) -> list[slice]:
        step = max(1, _CHUNK_VALUES // self.stored.pixels)
        return [slice(first, min(first + step, len(self))) for first in range(0, len(self), step)]

    def __iter__(self) -> Iterator[tuple[slice, Floats]]:
        """Runs of frames, each as a new array, with NaN for what is not known."""
        for chunk in self.chunks():
            ends = self.ends[chunk.start : chunk.stop + 1]
            if ends[-1] - ends[0] == len(ends) - 1:
                frames = self._stored_frames(slice(ends[0], ends[-1]))
            else:
                frames = np.stack([self._mean_frame(*pair) for pair in pairwise(ends)])
            if self.edit:
                frames[is_constant(frames)] = np.nan
                self.edit(frames, chunk)
                if self.is_dead is not None and self.is_dead.any():
                    frames[:, self.is_dead] = np.nan
            yield chunk, frames

    def _stored_frames(self, frames: slice) -> Floats:
        values = self.stored.read(frames)[:, 0]
        values[np.isinf(values)] = np.nan
        return values

    def _mean_frame(self, first: int, end: int) -> Floats:
        frames = (self._stored_frames(slice(one, one + 1)) for one in range(first, end))
        return _moments(frames, self.shape).mean

    def moments(self) -> Moments:
        return _moments((frames for _, frames in self), self.shape)


def is_constant(frames: Floats) -> NDArray[np.bool_]:
    """For each frame, whether it is so wherever it is known."""
    return np.asarray(~(np.fmax.reduce(frames, (1, 2)) > np.fmin.reduce(frames, (1, 2))))


def _moments(runs: Iterator[Floats], shape: tuple[int, int]) -> Moments:
    """Sums are taken about the first known value, so that a bright offset costs no digits."""
    origin, total, (counts, sums, squares) = np.full(shape, np.nan), 0, np.zeros((3, *shape))
    for frames in runs:
        if np.isnan(origin).any():
            origin = np.where(np.isnan(origin), np.fmax.reduce(frames), origin)
        frames -= origin
        is_missing = np.isnan(frames)
        frames[is_missing] = 0
        total += len(frames)
        counts += len(frames) - np.count_nonzero(is_missing, axis=0)
        sums += frames.sum(axis=0)
        squares += np.einsum("jrc,jrc->rc", frames, frames)
    shift = sums / np.maximum(counts, 1)
    return Moments(origin + shift, squares / np.maximum(counts, 1) - shift**2, counts / total)
