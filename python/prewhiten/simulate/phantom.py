"""Scans of a low-contrast CT phantom, with the noise of filtered back-projection."""

import math

import numpy as np

from prewhiten.arrays import Floats
from prewhiten.errors import one_of, whole_number

__all__ = ["INSERTS", "KERNELS", "ct"]

SIDE = 128
# Row, column, width and contrast in HU.
INSERTS = ((32, 32, 4, 14), (32, 96, 7, 7), (96, 32, 10, 5), (96, 96, 14, 3))
KERNELS = {"sharp": 0.35, "smooth": 0.15}  # where the response falls to 1/e, in cycles a pixel
MOST_SCANS = 10_000
_NOISE = 22.0  # HU, with the sharp kernel


def ct(*, scans: int = 40, kernel: str = "sharp", seed: int = 0) -> tuple[Floats, Floats]:
    """Scans of water without and with four inserts, in HU: each (scans, 128, 128).

    The noise is Gaussian, with a power that rises as the frequency until the `kernel` cuts it off.
    One seed gives the same raw data for either kernel: two reconstructions of the same scans.
    """
    scans, seed = whole_number("scans", scans, 1, MOST_SCANS), whole_number("seed", seed, 0)
    one_of("kernel", kernel, KERNELS)
    f = np.hypot(*np.meshgrid(*[np.fft.fftfreq(SIDE)] * 2))
    response, sharp = (np.exp(-((f / KERNELS[one]) ** 2)) for one in (kernel, "sharp"))
    ramp = np.sqrt(f + 0.01)
    ramp *= _NOISE / math.sqrt(np.mean((ramp * sharp) ** 2))

    y, x = np.mgrid[:SIDE, :SIDE]
    inserts = np.zeros((SIDE, SIDE))
    for row, column, width, contrast in INSERTS:  # an edge pixel is filled in part
        inserts += contrast * np.clip((width + 1) / 2 - np.hypot(y - row, x - column), 0, 1)
    rng, images = np.random.default_rng(seed), np.empty((2, scans, SIDE, SIDE))
    for scan in range(scans):
        spectra = ramp * np.fft.fft2(rng.standard_normal((2, SIDE, SIDE)))
        spectra[1] += np.fft.fft2(inserts)
        images[:, scan] = np.fft.ifft2(response * spectra).real
    return images[0], images[1]
