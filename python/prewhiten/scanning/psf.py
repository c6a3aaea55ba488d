"""The image of a point source: its centre, its width, and its place in any frame."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

from prewhiten.arrays import Floats, shape_text
from prewhiten.errors import InputError
from prewhiten.io.sources import Source, read_floats

__all__ = ["Psf", "sky_level"]

_REACH = 8  # widths; the light beyond is too smooth to help or to harm
_FINE = 8  # samples a pixel, for measuring


@dataclass(frozen=True, eq=False)
class Psf:
    """A flux of 1 is this image as it was given, moved so that its core lies on the source."""

    image: Floats
    center: tuple[float, float]  # of the core, in the image
    fwhm: float  # the diameter of a disc with the area of the core above half its peak

    @classmethod
    def read(cls, source: Source) -> Self:
        name, values = read_floats(source, "The PSF")
        values = (
            values.reshape(values.shape[-2:])
            if values.size == math.prod(values.shape[-2:])
            else values
        )
        if values.ndim != 2 or min(values.shape) < 3:
            raise InputError(
                f"{name} is {shape_text(values.shape)}; give one image of a point source, 3 x 3 or "
                "larger. Average a cube of them first."
            )
        is_known = np.isfinite(values)
        level = sky_level(values)
        image = np.where(is_known, values, level)
        # A hot pixel is not the core, so hold each pixel to a few times its brightest neighbour.
        around = ndimage.rank_filter(image - level, -2, 3, mode="constant")
        tamed = np.minimum(image - level, 4 * np.abs(around)) if around.any() else image - level
        smooth = ndimage.gaussian_filter(tamed, 1, mode="constant")
        peak = np.array(np.unravel_index(smooth.argmax(), image.shape))
        if not smooth.max() > -smooth.min() or np.ptp(image) == 0:
            raise InputError(f"{name} has no bright core; give the image of a point source.")
        center, fwhm = _measure_core(image - level, smooth, peak)
        y, x = np.nonzero(~is_known)
        if (np.hypot(y - center[0], x - center[1]) < fwhm).any():
            raise InputError(f"{name} has undefined pixels in its core; fill them in first.")
        reach = math.ceil(_REACH * fwhm)
        first, end = np.maximum(peak - reach, 0), peak + reach + 1
        row, column = center - first
        return cls(image[first[0] : end[0], first[1] : end[1]], (float(row), float(column)), fwhm)

    @property
    def margin(self) -> float:
        """Widths from the core to the nearest edge of the image."""
        far = np.subtract(self.image.shape, 1) - self.center
        return float(min(*self.center, *far) + 0.5) / self.fwhm

    def transfer(self, shape: tuple[int, int]) -> NDArray[np.complex128]:
        """The real Fourier transform of the PSF centred on pixel (0, 0) of a periodic grid."""
        wrapped = np.zeros(shape)
        rows, columns = (
            np.arange(n) % size for n, size in zip(self.image.shape, shape, strict=True)
        )
        np.add.at(wrapped, (rows[:, None], columns), self.image)
        return np.asarray(fft.rfft2(wrapped) * _shift(shape, -np.array([self.center]))[0])

    def add_to(self, frames: Floats, places: Floats, flux: float) -> None:
        """Add the PSF to each frame at its (row, column), by an exact band-limited shift."""
        shape = (self.image.shape[0] + 2) | 1, (self.image.shape[1] + 2) | 1  # odd: no Nyquist term
        corners = np.floor(places - self.center).astype(int) - 1
        spectra = (
            flux * fft.rfft2(self.image, shape) * _shift(shape, places - self.center - corners)
        )
        for frame, stamp, corner in zip(frames, fft.irfft2(spectra, shape), corners, strict=True):
            first, end = np.maximum(corner, 0), np.minimum(corner + shape, frame.shape)
            if (first < end).all():
                frame[*map(slice, first, end, strict=True)] += stamp[
                    *map(slice, first - corner, end - corner, strict=True)
                ]


def sky_level(image: Floats) -> float:
    """The median of the image's rim, where that is defined."""
    rim = np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])
    return float(np.median(rim[np.isfinite(rim)])) if np.isfinite(rim).any() else 0.0


def _shift(shape: tuple[int, int], moves: Floats) -> NDArray[np.complex128]:
    """What multiplies a real Fourier transform to move its image by each (rows, columns)."""
    down = np.exp(-2j * math.pi * moves[:, :1] * fft.fftfreq(shape[0]))
    across = np.exp(-2j * math.pi * moves[:, 1:] * fft.rfftfreq(shape[1]))
    return np.asarray(down[:, :, None] * across[:, None])


def _measure_core(image: Floats, smooth: Floats, peak: NDArray[np.intp]) -> tuple[Floats, float]:
    """The centroid and the width of the region above half the peak, on a finer grid."""
    rough = math.sqrt(np.count_nonzero(smooth > smooth.max() / 2))
    steps = np.linspace(-1, 1, 2 * min(math.ceil((rough + 1) * _FINE), 100) + 1) * (rough + 1)
    grid = np.stack(np.meshgrid(peak[0] + steps, peak[1] + steps, indexing="ij"))
    fine = ndimage.map_coordinates(image, grid, mode="grid-constant")
    middle = (len(steps) // 2,) * 2
    labels, _ = ndimage.label(fine > fine[middle] / 2)
    top = fine[labels == labels[middle]].max()
    excess = np.where(labels == labels[middle], np.maximum(fine - top / 2, 0), 0)
    width = 2 * math.sqrt(np.count_nonzero(excess) / math.pi) * (steps[1] - steps[0])
    return np.sum(grid * excess, axis=(1, 2)) / excess.sum(), float(width)
