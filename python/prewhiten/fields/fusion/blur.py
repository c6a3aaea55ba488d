"""The coarse sensor's FIR filter, and its frequency response at any sampling phase."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prewhiten.arrays import Floats

__all__ = ["Blur", "GivenBlur", "SensorBlur", "gaussian_width", "lanczos"]

Frequencies = NDArray[np.floating[Any]]  # cycles per fine pixel
Spectrum = NDArray[Any]

LANCZOS_REACH = 4
_GAUSSIAN_REACH = 4  # standard deviations
_NARROWEST_SAMPLED = 0.5  # the samples of a narrower Gaussian miss its centre


def gaussian_width(gain: float) -> float:
    """Standard deviation, in pixels, of the Gaussian with this gain at the Nyquist frequency."""
    return math.sqrt(-2 * math.log(gain)) / math.pi


def lanczos(distance: Floats) -> Floats:
    """Weights that interpolate from samples at these distances. They sum to 1 on the last axis."""
    weights = np.sinc(distance) * np.sinc(distance / LANCZOS_REACH)
    weights[np.abs(distance) >= LANCZOS_REACH] = 0
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def _around(centre: float, reach: float) -> Floats:
    return np.arange(math.floor(centre - reach), math.ceil(centre + reach) + 1, dtype=float)


def _waves(frequencies: Frequencies, places: Floats) -> Spectrum:
    return np.asarray(np.exp(2j * np.pi * np.outer(frequencies, places)))


def _shift(frequencies: Frequencies, centre: float) -> Spectrum:
    """The response of reading a signal at `centre`, which may lie between its samples."""
    places = _around(centre, LANCZOS_REACH)
    return np.asarray(_waves(frequencies, places) @ lanczos(places - centre))


@dataclass(frozen=True)
class SensorBlur:
    """A Gaussian, followed by the mean over a square, as a detector takes it."""

    width: float  # standard deviation, in coarse pixels
    aperture: int = 0  # the square's side in coarse pixels, or 0 for none

    def spread(self, ratio: tuple[int, int]) -> float:
        """The standard deviation of the whole filter, in coarse pixels."""
        return math.sqrt(self.width**2 + self.aperture**2 / 12)

    def response(
        self, shape: tuple[int, int], ratio: tuple[int, int], phase: tuple[float, float]
    ) -> Spectrum:
        """F(ω) at the frequencies of ``rfft2``, such that sample 0 is centred on `phase`."""
        down = self._along(np.fft.fftfreq(shape[0]), ratio[0], phase[0])
        return np.outer(down, self._along(np.fft.rfftfreq(shape[1]), ratio[1], phase[1]))

    def _along(self, frequencies: Frequencies, ratio: int, phase: float) -> Spectrum:
        side = max(1, self.aperture * ratio)
        centre, width = phase - (side - 1) / 2, self.width * ratio
        mean: Spectrum = _waves(frequencies, np.arange(side, dtype=float)).mean(axis=1)
        if width < _NARROWEST_SAMPLED:  # interpolate, then blur about a sample
            mean, centre = mean * _shift(frequencies, centre), 0
        places = _around(centre, _GAUSSIAN_REACH * width)
        taps = np.exp(-0.5 * ((places - centre) / max(width, 1e-3)) ** 2)
        return np.asarray(mean * (_waves(frequencies, places) @ (taps / taps.sum())))

    def summary(self, ratio: tuple[int, int]) -> dict[str, Any]:
        nyquist = np.array([0.5 / ratio[1]])
        return {
            "kind": "gaussian",
            "width": self.width * ratio[1],
            "aperture": max(1, self.aperture * ratio[1]),
            "gain": float(abs(self._along(nyquist, ratio[1], (ratio[1] - 1) / 2)[0])),
        }


@dataclass(frozen=True, eq=False)
class GivenBlur:
    """Convolution with `kernel`, on the fine grid, about its geometric centre."""

    kernel: Floats  # sums to 1

    def spread(self, ratio: tuple[int, int]) -> float:
        size = np.abs(self.kernel) / np.abs(self.kernel).sum()
        offsets = (np.indices(size.shape).T - (np.array(size.shape) - 1) / 2) / ratio
        return math.sqrt(np.tensordot(size.T, offsets**2).max())

    def response(
        self, shape: tuple[int, int], ratio: tuple[int, int], phase: tuple[float, float]
    ) -> Spectrum:
        frequencies = np.fft.fftfreq(shape[0]), np.fft.rfftfreq(shape[1])
        down, across = (
            _waves(along, -np.arange(side, dtype=float))
            * _shift(along, centre + (side - 1) / 2)[:, None]
            for along, side, centre in zip(frequencies, self.kernel.shape, phase, strict=True)
        )
        return np.asarray(down @ self.kernel @ across.T)

    def summary(self, ratio: tuple[int, int]) -> dict[str, Any]:
        return {"kind": "given", "shape": list(self.kernel.shape)}


Blur = SensorBlur | GivenBlur
