"""Neyman-Pearson detectors for a separable first-order autoregression in white noise.

With the whole image's parameters this is the constant reference, and with those of a sliding window
the doubly stochastic detector. Either score is N(0, 1) where the model holds.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from prewhiten.arrays import Floats
from prewhiten.fields.estimation import (
    LARGEST_CORRELATION,
    first_order_correlation,
    noise_share,
    window_moments,
)
from prewhiten.fields.sliding import correlate
from prewhiten.fields.spectral import Channels

__all__ = ["Autoregressive", "patch_filters"]

_MARGIN = 2  # pixels around the pattern, from which its background is predicted
# Filters are shared among pixels whose atanh(correlation) and sqrt(noise share) round alike.
_CORRELATION_STEP, _NOISE_STEP = 0.1, 0.05


class _Parameters(NamedTuple):
    """Maps, or arrays of one element."""

    mean: Floats
    variance: Floats
    horizontal: Floats
    vertical: Floats
    noise_share: Floats


@dataclass(frozen=True, eq=False)
class Autoregressive:
    """`window` is None for the constant detector. `neighbours` is None for the whole patch."""

    signal: Floats
    neighbours: int | None
    window: int | None
    whole: _Parameters
    noise_variance: float
    least_variance: float
    gain: float  # of the channel, for white noise in the bands

    @classmethod
    def fit(
        cls,
        blocks: Sequence[Floats],
        channels: Channels,
        pattern: Floats,
        *,
        neighbours: int | None,
        window: int | None,
        noise: float | None,
    ) -> Self:
        """`blocks` hold one channel. `noise` is the sigma in each band, or None to estimate it."""
        values = np.concatenate([block[~np.isnan(block)] for block in blocks])
        variance, gain = float(values.var()), math.hypot(*channels.mix[0])
        lag_one, lag_two = (
            np.array([variance - _semivariance(blocks, axis, lag) for axis in (2, 1)])
            for lag in (1, 2)
        )
        if noise is not None:
            noise_variance = (noise * gain) ** 2
        elif lag_two.min() > 0.05 * variance:  # C(k) = (C(0) - noise) rho^k
            noise_variance = max(0.0, variance - float(np.mean(lag_one**2 / lag_two)))
        else:  # too little correlation to tell the noise from the field
            noise_variance = 0.0
        share = noise_share(noise_variance, np.array([variance]))
        a, b = first_order_correlation(lag_one / variance, share)[:, None]
        return cls(
            pattern if neighbours else np.pad(pattern, _MARGIN),
            neighbours,
            window,
            _Parameters(values.mean(keepdims=True), np.array([variance]), a, b, share),
            noise_variance,
            max(float(channels.rounding[0]), 1e-9 * variance),
            gain,
        )

    @property
    def side(self) -> int:
        return 3 if self.neighbours else len(self.signal)

    @property
    def halo(self) -> int:
        return max(self.side, self.window or 0) // 2

    def describe(self) -> dict[str, Any]:
        return {
            "neighbours": self.neighbours,
            "window": self.window,
            "horizontal_correlation": self.whole.horizontal.item(),
            "vertical_correlation": self.whole.vertical.item(),
            "noise": self.noise_variance**0.5 / self.gain,
        }

    def score(self, block: Floats) -> Floats:
        image = block[0]
        model = self.whole if self.window is None else self._local(image, self.window)
        filled = np.nan_to_num(image)
        if self.neighbours:
            scores = np.sign(self.signal.item()) * _point_scores(filled, model, self.neighbours)
        elif self.window is None:
            weights = patch_filters(self.signal, *model[2:])
            scores = correlate(filled[None] - model.mean, weights)[0]
        else:
            scores = _varying_filter(filled, self.signal, model)
        standardised: Floats = scores / np.sqrt(model.variance)
        return standardised

    def _local(self, image: Floats, window: int) -> _Parameters:
        mean, variance, *lag_one = window_moments(image, window)
        variance = np.maximum(variance, max(self.least_variance, self.noise_variance))
        share = noise_share(self.noise_variance, variance)
        a, b = (first_order_correlation(c, share) for c in lag_one)
        return _Parameters(mean, variance, a, b, share)


def patch_filters(signal: Floats, horizontal: Floats, vertical: Floats, share: Floats) -> Floats:
    """w = C⁻¹s / sqrt(sᵀC⁻¹s) for each set of parameters: sets x n x n.

    C = (1 - share) Toeplitz(vertical^k) ⊗ Toeplitz(horizontal^k) + share I is diagonal in the
    product of the two small eigenbases.
    """
    lags = np.abs(np.subtract.outer(*[np.arange(len(signal))] * 2))
    eigen = []
    for correlations in (vertical, horizontal):
        distinct, index = np.unique(correlations, return_inverse=True)
        eigen.append([part[index] for part in np.linalg.eigh(distinct[:, None, None] ** lags)])
    (down, left), (along, right) = eigen
    noise = share[:, None, None]
    turned = left.swapaxes(1, 2) @ signal @ right
    solved = turned / ((1 - noise) * down[:, :, None] * along[:, None, :] + noise)
    solved /= np.sqrt((solved * turned).sum(axis=(1, 2), keepdims=True))
    weights: Floats = left @ solved @ right.swapaxes(1, 2)
    return weights


def _semivariance(blocks: Sequence[Floats], axis: int, lag: int) -> float:
    turned = (block.swapaxes(0, axis) for block in blocks)
    steps = np.concatenate([(one[lag:] - one[:-lag]).ravel() for one in turned])
    steps = steps[~np.isnan(steps)]
    return float(steps @ steps) / max(1, 2 * steps.size)


def _point_scores(image: Floats, model: _Parameters, neighbours: int) -> Floats:
    """The error of a prediction from the left neighbour, or from left and right, for variance 1."""
    lag_one = (1 - model.noise_share) * model.horizontal
    gain, around = lag_one, np.roll(image, 1, axis=1) - model.mean
    if neighbours == 2:
        gain = lag_one / (1 + lag_one * model.horizontal)
        around += np.roll(image, -1, axis=1) - model.mean
    error: Floats = (image - model.mean - gain * around) / np.sqrt(1 - neighbours * gain * lag_one)
    return error


def _varying_filter(image: Floats, signal: Floats, model: _Parameters) -> Floats:
    """wᵀ(z - mean), with each pixel's own w."""
    widest = round(np.arctanh(LARGEST_CORRELATION) / _CORRELATION_STEP)
    grid = (2 * widest + 1, 2 * widest + 1, round(1 / _NOISE_STEP) + 1)
    levels = [np.arctanh(one) / _CORRELATION_STEP + widest for one in model[2:4]]
    levels.append(np.sqrt(model.noise_share) / _NOISE_STEP)
    cells = np.ravel_multi_index([np.rint(one).astype(int) for one in levels], grid, mode="clip")
    is_used = np.bincount(cells.ravel()) > 0
    index = (np.cumsum(is_used) - 1)[cells]
    a, b, noise = np.unravel_index(np.flatnonzero(is_used), grid)
    horizontal, vertical = (np.tanh((one - widest) * _CORRELATION_STEP) for one in (a, b))
    weights = patch_filters(signal, horizontal, vertical, (noise * _NOISE_STEP) ** 2)

    padded, (rows, columns) = np.pad(image, len(signal) // 2), image.shape
    scores: Floats = -model.mean * weights.sum(axis=(1, 2))[index]
    for i, j in np.ndindex(signal.shape):
        scores += weights[:, i, j].take(index) * padded[i : i + rows, j : j + columns]
    return scores
