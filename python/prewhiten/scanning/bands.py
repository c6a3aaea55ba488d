"""The matched filter, split into bands of spatial frequency."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft, special

from prewhiten.arrays import Floats
from prewhiten.scanning.psf import Psf
from prewhiten.scanning.sky import Sky

__all__ = ["Band", "make_bands"]

# In cycles a PSF width. Each band is a triangle that peaks at one of the inner nodes. Below the
# first, a ring has too few samples to learn from.
_NODES = (0.1, 0.3, 0.55, 0.9, 1.3, 3.0)
_LAG_STEPS, _LONGEST_LAG = 32, 12  # in a width; widths


class Band(NamedTuple):
    filter: NDArray[np.complex64]  # the band's share of the matched filter, with unit noise gain
    overlap: Floats  # what a unit source gives at each distance from it, in steps of lag
    area: float  # pixels for each independent sample
    gain: float  # of the filter before it was normalised, relative to the largest

    def overlap_at(self, widths: Floats) -> Floats:
        return np.interp(widths * _LAG_STEPS, np.arange(len(self.overlap)), self.overlap)


def make_bands(psf: Psf, sky: Sky, padded: tuple[int, int]) -> Iterator[Band]:
    """For real transforms of images of the shape `padded`."""
    fy, fx = fft.fftfreq(padded[0])[:, None], fft.rfftfreq(padded[1])
    f, transfer = np.hypot(fy, fx) * psf.fwhm, psf.transfer(padded)
    count = np.where((fx == 0) | (fx == 0.5), 1, 2) / math.prod(padded)  # Parseval's weights
    bins = np.rint(f * 128).astype(int).ravel()
    lags = np.arange(_LAG_STEPS * _LONGEST_LAG) / _LAG_STEPS
    waves = special.j0(2 * math.pi * lags[:, None] * np.arange(bins.max() + 1) / 128)
    whole = math.sqrt(np.sum(count * np.abs(transfer) ** 2))
    for peak in np.eye(len(_NODES))[1:-1]:
        share = np.interp(f, _NODES, peak)
        response = share * transfer.conj() * sky.sharpening(fy, fx)
        power = np.abs(response) ** 2
        gain = math.sqrt(np.sum(count * power))
        if gain > 1e-4 * whole:  # a narrow PSF has no room for the finest bands
            signal = count * share * np.abs(transfer) ** 2 / gain
            overlap = np.append(waves @ np.bincount(bins, signal.ravel()), 0)
            area = float(np.sum(power * signal) / gain**2 / signal.sum())
            yield Band((response / gain).astype(np.complex64), overlap, area, gain / whole)
