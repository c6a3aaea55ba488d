"""Telling white noise from texture. Results are standard deviations unless said otherwise."""

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

from prewhiten.arrays import Floats
from prewhiten.fields.fusion.blur import Blur, SensorBlur
from prewhiten.fields.fusion.samples import Samples

__all__ = ["in_bands", "in_fine_image", "in_stop_band", "subtracted"]

_DIFFERENCE = np.array([1, -6, 15, -20, 15, -6, 1]) / np.sqrt(924)  # keeps white noise's variance
_WINDOW = 13
_QUIETEST_PERCENT, _QUIETEST_SHARE = 5, 0.56  # that percentile, for white noise of variance 1
_LEAST, _MOST = 1e-3, 0.8  # noise, as a share of the innovations' variance
_STOP_GAIN = 0.03


def in_bands(samples: Samples, seen: Floats, joint: Floats) -> Floats:
    """From the quietest parts of each band, less the texture that H z, `seen`, shows there.

    Noise is not shared, so it is at most what the other images leave unexplained. `joint` is the
    covariance of the innovations of the bands and of H z, scaled to keep white noise's variance.
    """
    variances = np.diag(joint)
    quietest = [_quietest(image, samples.usable) for image in (*samples.coarse, seen)] / variances
    precision = np.linalg.inv(joint / np.sqrt(np.outer(variances, variances)))[:-1, :-1]
    shares = np.clip(quietest[:-1] - quietest[-1], 0, 1 / np.diag(precision))
    largest = np.linalg.eigvalsh(precision * np.sqrt(np.outer(shares, shares)))[-1]
    shares *= _MOST / max(largest, _MOST)
    return np.asarray(np.sqrt(variances[:-1] * np.maximum(shares, _LEAST)))


def in_fine_image(samples: Samples) -> float:
    return float(np.sqrt(_quietest(samples.fine, samples.fine_usable)))


def in_stop_band(samples: Samples, blur: Blur, offset: tuple[float, float]) -> Floats:
    """The noise that would explain what y holds where a Gaussian blur passes next to nothing.

    If the true filter has side lobes that its estimate lacks, they must not be deconvolved.
    """
    stop = np.exp(-(np.abs(samples.response(blur, offset) / _STOP_GAIN) ** 2))
    share = float(fft.irfft2(stop**2, samples.shape)[0, 0])
    if share < 0.1 or not isinstance(blur, SensorBlur) or blur.aperture:
        return np.zeros(len(samples.coarse))
    passed = fft.irfft2(fft.rfft2(samples.coarse) * stop, samples.shape)[:, samples.usable]
    return np.asarray(passed.std(axis=1) / np.sqrt(share))


def subtracted(covariance: Floats, noise: Floats) -> Floats:
    """A covariance less independent noise, though every direction keeps some of its variance."""
    scales = np.outer(noise, noise)
    variances, axes = np.linalg.eigh(covariance / scales)
    kept = np.maximum(variances - 1, (1 - _MOST) * variances)
    return np.asarray((axes * kept) @ axes.T * scales)


def _quietest(patches: Floats, usable: NDArray[np.bool_]) -> float:
    """The variance near the highest frequency, in the windows where it is least."""
    for axis in (1, 2):
        patches = ndimage.correlate1d(patches, _DIFFERENCE, axis)
    patches **= 2
    energy = ndimage.uniform_filter(patches, (1, _WINDOW, _WINDOW), output=patches)[usable]
    moving = energy[energy > 1e-9 * energy.mean()]  # saturated parts hide their noise
    return float(np.percentile(moving, _QUIETEST_PERCENT)) / _QUIETEST_SHARE if moving.size else 0
