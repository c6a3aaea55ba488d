"""Taking from a measured PSF what no source in the cube will share with it.

The filter trusts most the fine detail that speckles lack. A PSF's noise, its hot pixels and the
rim of its sky pedestal are such detail, so a little of them halves fluxes, and more loses planets.
"""

from dataclasses import replace

import numpy as np
from scipy import fft, ndimage

from prewhiten.arrays import Floats
from prewhiten.scanning.psf import Psf, sky_level
from prewhiten.scanning.rings import radial_mean

__all__ = ["cleaned"]

_CORE = 1.5  # widths, within which the noise cannot be told from the PSF
_FEWEST_PIXELS = 30  # from which to measure the noise
_SLIGHT_NOISE, _SLIGHT_SKY = 5e-4, 3e-3  # of the peak; less does no harm, and may be real wings
_MARGIN = 1.5  # on the noise's power, since a ring's own is measured from few samples
_NEIGHBOURS = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]])


def cleaned(psf: Psf) -> Psf:
    radius = np.hypot(*(np.indices(psf.image.shape) - np.reshape(psf.center, (2, 1, 1))))
    is_outer = radius > _CORE * psf.fwhm
    level = sky_level(psf.image)
    peak = psf.image[~is_outer].max() - level
    image = psf.image - level * (abs(level) > _SLIGHT_SKY * peak)
    # Second differences along both axes leave white noise 6 times as large, and little else.
    rough = np.diff(np.diff(image, 2, axis=0), 2, axis=1)[is_outer[1:-1, 1:-1]]
    rough = np.abs(rough[rough != 0])
    noise = float(np.median(rough)) / (6 * 0.6745) if rough.size >= _FEWEST_PIXELS else 0.0

    around = ndimage.maximum_filter(np.abs(image), footprint=_NEIGHBOURS, mode="mirror")
    is_hot = is_outer & (np.abs(image) > 4 * around + 5 * noise + 0.01 * peak)
    image[is_hot] = ndimage.median_filter(image, 3)[is_hot]
    if noise > _SLIGHT_NOISE * peak:
        image = noise * _denoised(image / noise, radius, psf.fwhm)
    return replace(psf, image=image)


def _denoised(image: Floats, radius: Floats, fwhm: float) -> Floats:
    """Wiener's filter for unit noise, first over the radius and then over the frequency."""
    window = _signal_share(image**2, radius, fwhm / 4)
    spectrum = fft.fft2(image * window)
    fy, fx = (fft.fftfreq(size) * min(image.shape) for size in image.shape)
    power = np.abs(spectrum) ** 2 / max(np.sum(window**2), 1)
    share = _signal_share(power, np.hypot(fy[:, None], fx), min(image.shape) / fwhm / 12)
    return np.asarray(fft.ifft2(spectrum * share).real)


def _signal_share(power: Floats, radius: Floats, spread: float) -> Floats:
    mean = radial_mean(power, np.ones(power.shape, bool), radius, spread)
    return np.asarray(1 - _MARGIN / np.maximum(mean, _MARGIN))
