"""Averages over rings about the star."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from prewhiten.arrays import Floats

__all__ = ["radial_mean"]

_STEPS = 4  # in a pixel


def radial_mean(
    values: Floats,
    is_used: NDArray[np.bool_],
    radius: Floats,
    spread: float,
    prior: tuple[Floats, float] | None = None,
) -> Floats:
    """At each pixel, the used values' mean in a Gaussian window of `spread` about its radius.

    A `prior` (value, weight) counts as that many more pixels. Empty rings are interpolated.
    """
    bins = np.rint(radius * _STEPS).astype(np.intp)
    peak = spread * _STEPS * np.sqrt(2 * np.pi)  # so that a pixel at the very radius counts as one
    sums, counts = (
        peak
        * ndimage.gaussian_filter1d(
            np.bincount(bins[is_used], one, bins.max() + 1).astype(float),
            spread * _STEPS,
            mode="constant",
        )
        for one in (values[is_used], None)
    )
    if prior:
        return np.asarray((sums[bins] + prior[0] * prior[1]) / (counts[bins] + prior[1]))
    (filled,) = np.nonzero(counts > 0.1)
    return np.asarray(np.interp(bins, filled, sums[filled] / counts[filled]))
