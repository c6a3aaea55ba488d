"""The default detector: a prewhitening filter learned from the image, over the local clutter.

The background is modelled as one Gaussian texture whose strength changes from place to place.

    amplitude = wᵀz, with w = C⁻¹s, and C the covariance of patches scaled to equal strength
    clutter   = the RMS of the whitened image in a small window, once the target is fitted out
    score     = amplitude / clutter^exponent

Fitting the target out takes the place of a guard ring, so the window can hug the target.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import laplace

from prewhiten.arrays import Floats
from prewhiten.fields.sliding import Mask, box_sum, correlate, everywhere_within, textured
from prewhiten.fields.spectral import Channels

__all__ = ["Learned", "most_channels"]

_MARGIN = 2  # pixels around the pattern, from which its background is predicted
_WHITENING_SIDE = 5
_SMALLEST_WINDOW = 7
_PATCHES, _BATCH = 12_000, 1000
_MEASURED, _STRIP_ROWS = 60_000, 24  # the pixels that set the exponent
_MOST_WEIGHTS = 700  # in a filter of several channels
# Ridges, as shares of the mean variance. They forgive a target that is not quite as described.
_SHAPE_RIDGE, _SPECTRUM_RIDGE = 0.02, 1e-3
_LARGEST_EXPONENT = 0.75
_LEAST_CLUTTER = 0.1  # of the median
_MOST_CLUTTER = 4  # sigmas of its logarithm above the median


def most_channels(pattern: Floats) -> int:
    return max(1, min(6, _MOST_WEIGHTS // (len(pattern) + 2 * _MARGIN) ** 2))


@dataclass(frozen=True, eq=False)
class Learned:
    weights: Floats  # channels x side x side
    whitener: Floats  # channels x 5 x 5; its output is nearly white
    responses: Floats  # an orthonormal basis of whitened targets, each window x window
    least_clutter: float
    most_clutter: float = math.inf  # so that a glaring object of the wrong shape cannot hide itself
    exponent: float = 0.0

    @classmethod
    def fit(
        cls,
        blocks: Sequence[Floats],
        channels: Channels,
        pattern: Floats,
        *,
        window: int | None,
        local_variance: bool,
    ) -> Self:
        signal = channels.spectrum[:, None, None] * np.pad(pattern / np.abs(pattern).max(), _MARGIN)
        sides = signal.shape[-1], _WHITENING_SIDE
        covariance, small_covariance = _texture_covariances(blocks, sides, channels.rounding)
        weights = _centred(
            np.linalg.solve(covariance, _centred(signal).ravel()).reshape(signal.shape)
        )
        whitener = _whitener(small_covariance, channels.spectrum)
        window = window or max(_SMALLEST_WINDOW, len(pattern) + 2)
        spacious = np.pad(signal, [(0, 0), (window, window), (window, window)])
        responses = _near_misses(correlate(spacious, whitener)[0], window)
        rounding = float(np.sqrt(channels.rounding @ (whitener**2).sum(axis=(1, 2))))
        plain = cls(weights, whitener, responses, rounding)
        return plain._with_local_variance(blocks) if local_variance else plain

    @property
    def side(self) -> int:
        return int(self.weights.shape[-1])

    @property
    def halo(self) -> int:
        return max(self.side // 2, self._window // 2 + _WHITENING_SIDE // 2)

    @property
    def _window(self) -> int:
        return int(self.responses.shape[-1])

    def describe(self) -> dict[str, Any]:
        return {"window": self._window, "variance_exponent": self.exponent}

    def score(self, block: Floats) -> Floats:
        if not self.exponent:
            return correlate(np.nan_to_num(block), self.weights)[0]
        amplitude, clutter = self._measure(block)
        clutter = np.minimum(clutter, self.most_clutter)
        return amplitude / (clutter**2 + self.least_clutter**2) ** (self.exponent / 2)

    def _measure(self, block: Floats) -> tuple[Floats, Floats]:
        valid = ~np.isnan(block[0])
        amplitude, white = correlate(np.where(valid, block, 0), self.weights, self.whitener)
        known = everywhere_within(valid, _WHITENING_SIDE)
        white = white * known
        residual = box_sum(white**2, self._window)
        for fitted in correlate(white[None].astype(np.float32), *self.responses[:, None]):
            residual -= np.square(fitted, dtype=float)
        freedom = np.maximum(box_sum(known, self._window) - len(self.responses), 1)
        return amplitude, np.sqrt(np.maximum(residual, 0) / freedom)

    def _with_local_variance(self, blocks: Sequence[Floats]) -> Self:
        """The exponent is the slope of log |amplitude| on log clutter: 0 in uniform noise.

        It stops short of 1, which would buy targets in quiet areas dearly with those in busy ones.
        """
        amplitudes, clutters = [], []
        for block in _strips(blocks, self.side // 2):
            usable = _usable(block, self.side)
            amplitude, clutter = self._measure(block)
            amplitudes.append(np.abs(amplitude[usable]))
            clutters.append(clutter[usable])
        amplitude, clutter = np.concatenate(amplitudes), np.concatenate(clutters)
        if len(amplitude) < 100 or not np.median(amplitude):
            return self
        least = max(self.least_clutter, _LEAST_CLUTTER * float(np.median(clutter)))
        x = np.log(np.hypot(clutter, least))
        y = np.log(amplitude + 0.01 * np.median(amplitude))
        median, one_sigma = np.quantile(x, [0.5, 0.84])
        most = math.exp(median + _MOST_CLUTTER * max(one_sigma - median, 0.4))
        x -= x.mean()
        slope = float(x @ y / (x @ x + 1e-9))
        exponent = min(max(slope, 0.0), _LARGEST_EXPONENT)
        return replace(self, least_clutter=least, most_clutter=most, exponent=exponent)


def _usable(block: Floats, side: int) -> Mask:
    return everywhere_within(~np.isnan(block[0]), side) & textured(block, side)


def _patches(blocks: Sequence[Floats], side: int) -> Iterator[Floats]:
    """Batches from a fixed sample of those with texture: patches x channels x side x side."""
    places = [np.flatnonzero(_usable(block, side)) for block in blocks]
    share, rng = _PATCHES / max(_PATCHES, sum(map(len, places))), np.random.default_rng(0)
    for block, usable in zip(blocks, places, strict=True):
        chosen = np.sort(rng.choice(usable, round(share * len(usable)), replace=False))
        for start in range(0, len(chosen), _BATCH):
            rows, columns = np.unravel_index(chosen[start : start + _BATCH], block.shape[1:])
            views = sliding_window_view(block, (len(block), side, side))[0]
            yield views[rows - side // 2, columns - side // 2]


def _texture_covariances(
    blocks: Sequence[Floats], sides: Sequence[int], rounding: Floats
) -> list[Floats]:
    """Patches count equally whatever their contrast, so edges and targets do not dominate."""
    sums, count = [np.zeros((len(rounding) * side**2,) * 2) for side in sides], 0
    for patches in _patches(blocks, max(sides)):
        count += len(patches)
        for side, total in zip(sides, sums, strict=True):
            vectors = _centred(_middle(patches, side)).reshape(len(patches), -1)
            energy = np.einsum("ij,ij->i", vectors, vectors) + side**2 * rounding.sum()
            scaled = np.empty(vectors.shape, np.float32)  # the ridges dwarf its rounding
            np.divide(vectors, np.sqrt(energy)[:, None], out=scaled)
            total += scaled.T @ scaled
    return [_with_ridges(total, max(1, count), len(rounding)) for total in sums]


def _with_ridges(total: Floats, count: int, channels: int) -> Floats:
    covariance, size = total / count, len(total)  # its trace is about 1
    scarcity = 0.1 * (size / count) ** 2
    in_channel = covariance.diagonal().reshape(channels, -1).mean(axis=1).repeat(size // channels)
    covariance += np.diag(_SHAPE_RIDGE * in_channel + (_SPECTRUM_RIDGE + scarcity) / size)
    return covariance


def _strips(blocks: Sequence[Floats], margin: int) -> list[Floats]:
    """Evenly spaced runs of rows, with about `_MEASURED` usable pixels in all."""
    height = 2 * margin + _STRIP_ROWS
    strips = [
        block[:, top : top + height]
        for block in blocks
        for top in range(0, max(1, block.shape[1] - 2 * margin), _STRIP_ROWS)
    ]
    pixels = sum(np.count_nonzero(textured(block, 1)) for block in blocks)
    return strips[:: max(1, round(pixels / _MEASURED))]


def _whitener(covariance: Floats, spectrum: Floats) -> Floats:
    """The middle row of C^(-1/2), in the mix of channels where a whitened point target lies."""
    values, vectors = np.linalg.eigh(covariance)
    root = (vectors / np.sqrt(values)) @ vectors.T
    area = _WHITENING_SIDE**2
    point = np.eye(area)[area // 2] - 1 / area
    mix = (root @ np.kron(spectrum, point))[area // 2 :: area]
    row = root @ np.kron(mix / np.linalg.norm(mix), point)
    return _centred(row.reshape(-1, _WHITENING_SIDE, _WHITENING_SIDE))


def _near_misses(response: Floats, window: int) -> Floats:
    """The response and its derivatives: a target between pixels, or more blurred, is no clutter."""
    along = np.gradient(response)
    family = np.array([response, laplace(response), *along])
    basis: Floats = np.linalg.qr(_middle(family, window).reshape(len(family), -1).T)[0]
    return basis.T.reshape(-1, window, window)


def _centred(patches: Floats) -> Floats:
    centred: Floats = patches - patches.mean(axis=(-2, -1), keepdims=True)
    return centred


def _middle(patches: Floats, side: int) -> Floats:
    start = (patches.shape[-1] - side) // 2
    return patches[..., start : start + side, start : start + side]
