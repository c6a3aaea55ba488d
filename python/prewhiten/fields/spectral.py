"""From any number of bands to a few channels, of which the first is matched to the target."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from prewhiten.arrays import Floats
from prewhiten.errors import InputError
from prewhiten.fields.sliding import textured

__all__ = ["Channels", "fit_channels"]

# Added to the bands' unit variances, so that a slightly wrong spectrum is not cancelled as clutter.
_LOADING = 1e-3
_MOST_PAIRS = 2**16  # of neighbouring pixels, over all blocks


@dataclass(frozen=True, eq=False)
class Channels:
    """``channels = mix @ (bands - level)``."""

    mix: Floats  # channels x bands
    level: Floats
    spectrum: Floats  # the target's, in the channels
    rounding: Floats  # the variance that the bands' quantisation gives each channel
    constant_bands: list[int]  # these are left out

    def of(self, block: Floats) -> Floats:
        """NaN stays NaN."""
        mixed: Floats = np.tensordot(self.mix, block - self.level[:, None, None], 1)
        return mixed


def fit_channels(name: str, blocks: Sequence[Floats], spectrum: Floats, most: int) -> Channels:
    """The spectral matched filter, then the directions across it in which the clutter is greatest.

    The bands' covariance is that of differences between neighbours, since detail is what hides a
    small target. The directions are orthonormal once each band's differences have unit variance.
    """
    steps = np.concatenate([_steps(one, _MOST_PAIRS // len(blocks)) for one in blocks], axis=1)
    varies = steps.any(axis=1)
    if not varies.any():
        raise InputError(
            f"{name} has no two neighbouring pixels that differ, so there is no background to "
            "model; check that it is the right image, and its nodata value."
        )
    if not spectrum[varies].any():
        raise InputError(f"{name} is constant in every band of the target; check the spectrum.")
    steps = steps[varies]
    quantum = np.where(steps == 0, np.inf, np.abs(steps)).min(axis=1)
    largest = np.abs(steps).max(axis=1, keepdims=True)  # so that no square overflows or vanishes
    spread = largest[:, 0] * np.sqrt(np.mean((steps / largest) ** 2, axis=1))
    steps /= spread[:, None]
    covariance = steps @ steps.T / steps.shape[1]
    identity, signal = np.eye(len(steps)), spectrum[varies] / spread
    signal /= np.abs(signal).max()

    matched = np.linalg.solve(covariance + _LOADING * identity, signal)
    matched /= np.linalg.norm(matched)
    across = identity - np.outer(matched, matched)
    others = np.linalg.eigh(across @ (covariance + identity) @ across)[1].T[:0:-1]
    directions = np.vstack([matched, others[: most - 1]])

    mix = np.zeros((len(directions), len(spectrum)))
    mix[:, varies] = directions / spread
    level = np.mean(blocks[0], axis=(1, 2), where=~np.isnan(blocks[0][0]))
    rounding = directions**2 @ (quantum / spread) ** 2 / 12
    return Channels(mix, level, directions @ signal, rounding, np.flatnonzero(~varies).tolist())


def _steps(block: Floats, most: int) -> Floats:
    """Differences along rows and columns, bands x pairs: about `most`, none in flat areas."""
    places = np.flatnonzero(textured(block, 1)[1:, 1:])
    rows, columns = np.divmod(places[:: max(1, 2 * len(places) // most)], block.shape[2] - 1 or 1)
    here = block[:, rows + 1, columns + 1]
    steps = np.hstack([here - block[:, rows, columns + 1], here - block[:, rows + 1, columns]])
    return steps[:, ~np.isnan(steps[0])]
