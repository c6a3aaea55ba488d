"""False-alarm probabilities from the peaks of training cases, whose speckles have heavy tails."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from prewhiten.arrays import Floats
from prewhiten.scanning.calibration import ring_spread

__all__ = ["highest_peaks", "observed_false_alarm"]

_MOST_CASES = 200  # they fix the mean and spread of the peaks well enough


def highest_peaks(
    held_out: Floats,
    expected: Floats,
    lacking: Floats,
    is_seen: NDArray[np.bool_],
    radius: Floats,
    fwhm: float,
) -> Floats:
    """Each case's highest S/N, by a variance that it had no part in, and scaled as a cube's is.

    `held_out` is each case's map of b. `expected` is a and the variance of b, of which the cases
    do not show `lacking`.
    """
    response, variance = expected
    is_seen = is_seen & (variance > 0)
    peaks = np.zeros(min(len(held_out), _MOST_CASES) * is_seen.any())
    for case, match in enumerate(held_out[: len(peaks)]):
        own = ndimage.gaussian_filter(match**2 / np.maximum(response, math.ulp(0)), fwhm / 4)
        others = np.maximum(variance - own * response / len(held_out), 0.01 * variance)
        others = np.where(is_seen, others, np.inf)
        snr = match / np.sqrt(others)
        spread, _ = ring_spread(snr, is_seen, radius, fwhm, lacking=lacking / others)
        peaks[case] = np.max(snr / np.maximum(spread, 0.01))
    return peaks


def observed_false_alarm(snr: float, null_peaks: Floats) -> float:
    """By a Gumbel law with the moments of those peaks."""
    if len(null_peaks) < 2 or not (scale := null_peaks.std(ddof=1) * math.sqrt(6) / math.pi):
        return 0.0
    excess = (snr - null_peaks.mean()) / scale + np.euler_gamma
    return -math.expm1(-math.exp(min(-excess, 50)))
