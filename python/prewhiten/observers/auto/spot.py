"""Denoising a difference of class means, on the guess that the signal is one round spot.

With few cases the difference is mostly noise. Each spot of some diameter, place and duration gets
the weight that the data give it, and the estimate is their weighted mean. Bright and dark spots
are equally likely, and the middle of the region is likelier than the rest.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from prewhiten.arrays import Floats
from prewhiten.covariance.stationary import from_cosines, to_cosines
from prewhiten.observers.channels import Grid

__all__ = ["Spot", "fit_spot"]

_TYPICAL_D_PRIME = 2.0  # the prior spread of a spot's strength
_OFF_CENTRE = 0.1  # the prior chance that it may be anywhere
_LEAST_DIAMETER = 2.0
_BLURS = (0.3, 0.9, 1.7, 3.0)  # standard deviations in pixels, from the pixel's own upwards
_WIDE = 32  # pixels; wider discs come in fewer sizes, and with only the least and the most blur
_COARSE_SAMPLES = 4  # in a wide filter's standard deviation


Spectrum = NDArray[np.complex128]


class Spot(NamedTuple):
    signal: Floats  # (frames, rows, columns), up to a positive factor
    row: float  # of the likeliest spot, within the region
    column: float
    diameter: float


def fit_spot(difference: Floats, noise: Floats, spectrum: Floats, precision: float) -> Spot:
    """From the cosine transforms of the difference, and of some cases less their class's mean.

    Those cases have the variances `spectrum`, and the difference has spectrum / precision.
    """
    frames, *sides = difference.shape
    shape = sides[0], sides[1]
    filtered = from_cosines(difference / spectrum)  # K⁻¹Δ
    spread = precision * _TYPICAL_D_PRIME**2  # the prior variance of a spot's z-score
    # Spots lie on the grid through the middle, which is between pixels where a side is even.
    middle = [(size - 1) // 2 for size in shape]
    shifts = [(size - 1) / 2 - index for size, index in zip(shape, middle, strict=True)]
    grid = Grid.about(shape, *middle)

    total = np.zeros((frames, shape[0], shape[1] // 2 + 1), complex)
    top, best = -math.inf, (0.0, 0.0, 0.0)
    profiles = _profiles(frames)
    images = np.fft.rfft2(np.tensordot(profiles, filtered, 1))
    trust = np.tensordot(to_cosines(profiles[..., None, None])[..., 0, 0] ** 2, 1 / spectrum, 1)
    nulls = np.fft.rfft2(from_cosines(noise / spectrum).sum(axis=1))
    for diameter, disc, is_new_scale in _discs(shape, shifts):
        centred = np.roll(np.fft.irfft2(disc, shape), middle, (0, 1))
        norms = np.sqrt(np.tensordot(trust, to_cosines(centred[None])[0] ** 2, 2))  # √(sᵀK⁻¹s)
        z = np.fft.irfft2(images * disc.conj(), shape) * (precision**0.5 / norms[:, None, None])
        if is_new_scale:
            # The noise is not stationary near the edges, nor perhaps elsewhere, so measure how
            # widely z really varies at each place.
            power = np.mean(np.fft.irfft2(nulls * disc.conj(), shape) ** 2, axis=0) / norms[0] ** 2
            deviation = np.sqrt(_smoothed(power, max(2, diameter / 2)))
            deviation = np.maximum(deviation, np.median(deviation))
            deviation[deviation == 0] = 1  # these cases show no noise, though the others do
        z /= deviation
        near = np.outer(*(np.exp(-(one**2) / (2 * max(0.75, diameter / 12) ** 2)) for one in grid))
        # A disc that crossed the edge would wrap round, and its z-score would be too wide.
        fits = np.outer(*(np.abs(one) <= max(len(one) - diameter, 1) / 2 for one in grid))
        prior = (1 - _OFF_CENTRE) * near / near.sum() + _OFF_CENTRE / fits.sum()
        evidence = np.where(fits, np.log(prior) + z**2 / 2 * spread / (1 + spread), -np.inf)
        if (peak := float(evidence.max())) > top:
            total *= math.exp(top - peak)
            _, row, column = np.unravel_index(evidence.argmax(), evidence.shape)
            top, best = peak, (float(row + shifts[0]), float(column + shifts[1]), diameter)
        amplitudes = np.fft.rfft2(np.exp(evidence - top) * z / norms[:, None, None])
        total += np.tensordot(profiles.T, amplitudes * disc, 1)
    return Spot(np.fft.irfft2(total, shape), *best)


def _smoothed(image: Floats, deviation: float) -> Floats:
    """A Gaussian filter. A wide one works on every few pixels, since its cost grows with width."""
    from scipy.ndimage import gaussian_filter, uniform_filter

    step = int(deviation // _COARSE_SAMPLES)
    if step < 4:
        return np.asarray(gaussian_filter(image, deviation, mode="nearest"))
    # A running mean can round to below zero, beside much larger values.
    coarse = np.maximum(uniform_filter(image, step, mode="nearest"), 0)[::step, ::step]
    coarse = gaussian_filter(coarse, deviation / step, mode="nearest")
    nearest = (
        np.minimum((np.arange(size) + step // 2) // step, count - 1)
        for size, count in zip(image.shape, coarse.shape, strict=True)
    )
    return np.asarray(coarse[np.ix_(*nearest)])


def _profiles(frames: int) -> Floats:
    """Spots that are steady, brief and in the middle, rising, or fading: (profiles, frames)."""
    offsets = np.arange(frames) - (frames - 1) / 2
    widths = [frames / share for share in (4, 8, 16) if frames / share >= 0.5]
    peaks = [np.exp(-((offsets / one) ** 2) / 2) for one in widths]
    # A background that all frames share hides a spot's steady part, and leaves only its change.
    ramps = [0.5 + way * offsets / (frames - 1) for way in (1, -1) if frames > 1]
    return np.stack([np.ones(frames), *peaks, *ramps])


def _discs(shape: tuple[int, int], shifts: list[float]) -> Iterator[tuple[float, Spectrum, bool]]:
    """Each blurred disc's width, its Fourier transform about the pixel (0, 0), and whether it
    starts a new octave of diameters or a new blur.
    """
    from scipy.special import j1

    fy, fx = np.fft.fftfreq(shape[0])[:, None], np.fft.rfftfreq(shape[1])
    f = np.maximum(np.hypot(fy, fx), 1e-9)
    shift = np.exp(-2j * math.pi * (fy * shifts[0] + fx * shifts[1]))
    widest = max(_LEAST_DIAMETER, 0.6 * min(shape))
    for blur in _BLURS:
        blurring = shift * np.exp(-2 * (math.pi * blur * f) ** 2) / f
        least, steps = max(_LEAST_DIAMETER, 2 * blur), 4 if blur < 0.5 else 2  # in an octave
        for step in range(math.floor(steps * math.log2(widest / least)) + 1):
            diameter = least * 2 ** (step / steps)
            if diameter > _WIDE and (blur in _BLURS[1:-1] or step % 2):
                continue
            disc = blurring * j1(math.pi * diameter * f)
            yield math.hypot(diameter, 2 * blur), disc, step % steps == 0
