"""A covariance that separates into time and space, for a few channels of each frame.

    K = N_time ⊗ N_space + C_time ⊗ C_space

N is the noise and C the variability. Every frame of every case is a sample of C_space, so it can
be estimated for far more channels than a covariance that takes whole cases as its samples.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from prewhiten.arrays import Floats

__all__ = ["Eigenbasis", "KroneckerCovariance"]

_FRAMES_AT_ONCE = 1024
_TIME_CHANNELS = 48  # the leading channels, which are the samples of C_time
_WEAKEST_WHITENED = 0.01  # of the strongest mode in time; weaker modes count for less in C_space


class Eigenbasis(NamedTuple):
    """Columns U with UᵀNU = I and UᵀCU = diag(values)."""

    values: Floats
    vectors: Floats

    @classmethod
    def of(cls, variability: Floats, noise_whitener: Floats) -> Self:
        """`noise_whitener` is any W with WᵀNW = I."""
        values, vectors = np.linalg.eigh(noise_whitener.T @ variability @ noise_whitener)
        return cls(np.maximum(values, 0), noise_whitener @ vectors)


@dataclass(frozen=True, eq=False)
class KroneckerCovariance:
    time: Eigenbasis
    space: Floats  # C_space
    space_whitener: Floats  # of N_space
    samples: float  # how many independent frames C_space is worth

    @classmethod
    def estimate(cls, cases: Floats, time_noise: Floats, space_noise: Floats) -> Self:
        """From centred `cases` (L, frames, channels), the diagonal of N_time, and N_space."""
        count, frames, channels = cases.shape
        leading = cases[:, :, :_TIME_CHANNELS]
        spread = np.sqrt(np.mean(leading**2, axis=(0, 1)))
        series = (leading / np.where(spread > 0, spread, 1)).transpose(1, 0, 2).reshape(frames, -1)
        in_time = series @ series.T / series.shape[1] if series.any() else np.eye(frames)
        time = Eigenbasis.of(in_time, np.diag(time_noise**-0.5))

        # Frames that follow each other closely are not new samples, but their differences are.
        weights = 1 / (time.values + _WEAKEST_WHITENED * time.values.max())
        shares = weights * time.values
        to_modes, space = (time.vectors * np.sqrt(weights)).T, np.zeros((channels, channels))
        step = max(1, _FRAMES_AT_ONCE // frames)
        for first in range(0, count, step):
            modes = (to_modes @ cases[first : first + step]).reshape(-1, channels)
            space += modes.T @ modes
        space /= (count - 1) * shares.sum()
        whitener = np.linalg.inv(np.linalg.cholesky(space_noise)).T
        samples = (count - 1) * shares.sum() ** 2 / (shares @ shares)
        return cls(time, space, np.asarray(whitener, np.float64), float(samples))

    def space_basis(self, inflation: Floats) -> Eigenbasis:
        """The basis of C_space, once its diagonal has grown by the fractions `inflation`."""
        inflated = self.space + np.diag(inflation * self.space.diagonal())
        return Eigenbasis.of(inflated, self.space_whitener)
