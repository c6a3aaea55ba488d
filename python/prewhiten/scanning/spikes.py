"""Cosmic rays and hot pixels, which are sharper than any source can be."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from prewhiten.arrays import Floats

__all__ = ["find_spikes"]

_HEIGHT = 7.0  # standard deviations


def find_spikes(deviations: Floats, fwhm: float) -> NDArray[np.bool_]:
    """In images (..., rows, columns) of about unit noise. Tracks one pixel wide count too."""
    is_spike = deviations > _HEIGHT
    if is_spike.any():
        # Along either axis, one neighbour of a source's peak has at least this share of it.
        share = 0.5 ** (4 / fwhm**2)
        down, across = (
            ndimage.maximum_filter(deviations, footprint=[True, False, True], axes=[axis])
            for axis in (-2, -1)
        )
        is_spike &= np.minimum(down, across) < share / 2 * deviations
    return is_spike
