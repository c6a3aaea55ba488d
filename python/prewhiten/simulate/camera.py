"""The science camera: from wavefronts in the pupil to the light in each pixel."""

import numpy as np
from numpy.typing import NDArray

from prewhiten.arrays import Floats
from prewhiten.simulate.settings import AoSettings
from prewhiten.simulate.telescope import Pupil
from prewhiten.simulate.wavefronts import Screens

__all__ = ["Camera"]


class Camera:
    """Images the star and the planet through the same wavefronts.

    The far field is computed once, on a grid fine enough to hold all of its intensity's spectrum.
    Shifting that intensity to a source's position and integrating it over square pixels is then
    exact and separable: one small matrix on each side.
    """

    def __init__(self, settings: AoSettings, pupil: Pupil) -> None:
        from scipy import fft  # several times as fast as NumPy's in single precision

        self._fft = fft.fft
        self.side = 2 * len(pupil.positions)  # of the far field, in samples
        # By Parseval's theorem, this makes the far field's intensity sum to the share of the light.
        scale = pupil.spacing / (self.side * np.sqrt(pupil.area))
        self._transmission = (scale * pupil.transmission).astype(np.float32)

        pixel = 1 / (settings.sampling * pupil.samples)  # in periods of the far field
        sources = np.array([settings.star_position, settings.planet_position])
        centres = (np.arange(settings.image_size) - sources[:, :, None]) * pixel
        weights = _pixel_weights(centres, pixel, self.side)  # (source, axis, pixel, far field)
        self._row_weights = np.ascontiguousarray(weights[:, 0])
        self._column_weights = np.ascontiguousarray(weights[:, 1].swapaxes(1, 2))

    def images(self, phase: Screens, log_amplitude: Screens) -> NDArray[np.float32]:
        """The share of each source's light that falls in each pixel.

        There is a screen for each step. The result has shape (steps, 2, rows, columns): the star,
        then the planet.
        """
        amplitude = self._transmission * np.exp(log_amplitude)
        field = np.empty(phase.shape, np.complex64)
        np.multiply(amplitude, np.cos(phase), out=field.real)
        np.multiply(amplitude, np.sin(phase), out=field.imag)
        # One axis at a time, so that the first pass skips the padding.
        far_field = self._fft(self._fft(field, self.side, axis=1), self.side, axis=2)
        intensity = np.square(np.abs(far_field))
        images: NDArray[np.float32] = self._row_weights @ intensity[:, None] @ self._column_weights
        return np.maximum(images, 0, out=images)  # rounding can take a dark pixel below zero


def _pixel_weights(centres: Floats, width: float, side: int) -> NDArray[np.float32]:
    """Weights that integrate a periodic, band-limited function over pixels, from `side` samples.

    `centres` and `width` are in periods. Harmonic k integrates over a pixel at x to
    width sinc(k width) exp(2πikx), and transforming that over k gives each sample's weight.
    """
    harmonics = np.arange(side // 2)
    integrals = (
        width * np.sinc(harmonics * width) * np.exp(-2j * np.pi * centres[..., None] * harmonics)
    )
    return (side * np.fft.irfft(integrals, side)).astype(np.float32)
