"""Denoising a difference of class means, on the guess that the signal is one round spot.

With few cases the difference is mostly noise. Each spot of some diameter, place and duration gets
the weight that the data give it, and the estimate is their weighted mean. Bright and dark spots
are equally likely, and the middle of the region is likelier than the rest.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from prewhiten.arrays import Floats
from prewhiten.covariance.stationary import from_cosines, to_cosines
from prewhiten.observers.auto.discs import Singles, disc_batches

__all__ = ["Spot", "SpotFinder"]

_TYPICAL_D_PRIME = 2.0  # the prior spread of a spot's strength
_COARSE_SAMPLES = 4  # in a wide filter's standard deviation
_NEGLIGIBLE = -16.0  # the logarithm of a share of the weight that single precision would lose
_LEAST_EXPONENT = -40.0  # lower ones would lead to subnormal numbers, which are slow
_STRONGEST = 1e8  # in deviations; long before this, one spot has all the weight


class Spot(NamedTuple):
    signal: Floats  # (frames, rows, columns), up to a positive factor
    row: float  # of the likeliest spot, within the region
    column: float
    diameter: float


class SpotFinder:
    """The discs, and how widely noise alone moves each one's z-score at each place.

    Every array that it takes is a cosine transform, as (frames, rows, columns). `noise` holds a
    few cases less their class's mean, and `spectrum` is their variances.
    """

    def __init__(self, noise: Floats, spectrum: Floats) -> None:
        from scipy.fft import irfft2

        frames, rows, columns = spectrum.shape
        self._shape = shape = rows, columns
        self._batches, self._profiles = disc_batches(shape), _profiles(frames)
        # Spots lie on the grid through the middle, which is between pixels where a side is even.
        self._shifts = dy, dx = [(size - 1) % 2 / 2 for size in shape]
        fy, fx = np.fft.fftfreq(rows)[:, None], np.fft.rfftfreq(columns)
        self._onto_grid = (np.exp(2j * math.pi * fy * dy) * np.exp(2j * math.pi * fx * dx)).astype(
            np.complex64
        )

        # The noise is not stationary near the edges, nor perhaps elsewhere.
        nulls, trust = self._filtered(noise, spectrum, self._profiles[:1])
        deviations: list[Singles] = []
        for discs in self._batches:
            energies = discs.energies(trust)[:, 0]
            for index, scale in enumerate(discs.scales):
                if scale < len(deviations):
                    continue
                power = np.mean(irfft2(nulls[:, 0] * discs.transforms[index], shape) ** 2, axis=0)
                width = max(2, float(discs.widths[index]) / 2)
                deviation = np.sqrt(_smoothed(power / energies[index], width))
                deviation = np.maximum(deviation, np.median(deviation))
                deviation[deviation == 0] = 1  # these cases show no noise, though the others do
                deviations.append(deviation)
        self._deviations = np.stack(deviations)

    def fit(self, difference: Floats, spectrum: Floats, precision: float) -> Spot:
        """The spot in a `difference` whose noise has the variances spectrum / precision."""
        from scipy.fft import irfft2, rfft2

        peak = float(np.max(np.abs(difference) / np.sqrt(spectrum))) or 1.0
        images, trust = self._filtered(difference / peak, spectrum, self._profiles)
        spread = precision * _TYPICAL_D_PRIME**2  # the prior variance of a spot's z-score
        # Scaled by this, the square of a z-score is the logarithm of the evidence for that spot.
        gain = min(peak * math.sqrt(precision * spread / (1 + spread) / 2), _STRONGEST)

        total, top, best = np.zeros_like(images), -math.inf, (0.0, 0.0, 0.0)
        for discs in self._batches:  # arrays are (profiles, discs, rows, columns)
            norms = np.sqrt(discs.energies(trust)).T[..., None, None]  # √(sᵀK⁻¹s)
            z = irfft2(images[:, None] * discs.transforms, self._shape, overwrite_x=True)
            z *= discs.fits[0] * (gain / norms)
            z *= discs.fits[1]
            z /= self._deviations[discs.scales]
            weights = z * z
            if (most := float(weights.max())) < top + _NEGLIGIBLE:
                continue
            weights -= most
            np.exp(np.maximum(weights, _LEAST_EXPONENT, out=weights), out=weights)
            weights *= discs.prior
            place = _, disc, row, column = np.unravel_index(weights.argmax(), weights.shape)
            if (evidence := most + math.log(weights[place])) > top:
                total *= math.exp(top - evidence)
                top, best = evidence, (float(row), float(column), float(discs.widths[disc]))
            z *= weights
            amplitudes = rfft2(z)
            amplitudes *= discs.transforms * (math.exp(most - top) / norms)
            total += amplitudes.sum(axis=1)
        spots = irfft2(total * self._onto_grid.conj().astype(complex), self._shape)
        row_at, column_at = np.add(best[:2], self._shifts).tolist()
        return Spot(np.tensordot(self._profiles.T, spots, 1), row_at, column_at, best[2])

    def _filtered(
        self, cosines: Floats, spectrum: Floats, profiles: Floats
    ) -> tuple[NDArray[np.complex64], Singles]:
        """The Fourier transform of K⁻¹g summed over each profile, and each profile's 1 / spectrum.

        Their unit is the least variance, so that single precision has the range for them.
        """
        from scipy.fft import rfft2

        unit = spectrum.min()
        trust = unit / spectrum
        images = from_cosines(cosines * (trust / math.sqrt(unit)))
        summed = (profiles @ images.reshape(*images.shape[:-2], -1)).astype(np.float32)
        transforms = rfft2(summed.reshape(*summed.shape[:-1], *self._shape)) * self._onto_grid
        shares = to_cosines(profiles[..., None, None])[..., 0, 0] ** 2
        return transforms, np.tensordot(shares, trust, 1).astype(np.float32)


def _smoothed(image: Singles, deviation: float) -> Singles:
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
