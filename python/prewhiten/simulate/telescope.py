"""The pupil: the grid that samples it, its shape, and the light that it collects."""

import math

import numpy as np

from prewhiten.arrays import Floats
from prewhiten.errors import InputError
from prewhiten.simulate.settings import AoSettings

__all__ = ["Pupil", "star_electrons"]

# Photons/s/m² for each metre of bandwidth at V = 0; the familiar 1000 photons/s/cm²/Å.
ZERO_POINT = 1e17
MOST_SAMPLES = 512  # across the aperture
MARGIN = 4  # samples on each side of the aperture: the half-width of the anti-aliasing filter
KAISER_BETA = 6.0  # with that width, flat to 0.1% below half the Nyquist frequency
FINE_SAMPLES = 512  # the outline is drawn on at least this many samples before it is filtered


class Pupil:
    """The telescope's pupil on a square grid.

    A sharp edge drawn on a coarse grid folds distant Airy rings into the image, and grey edge
    samples dim the near ones. So the outline is drawn finely and low-pass filtered, which does
    neither; `transmission` therefore rings slightly, inside and outside the aperture.

    Attributes
    ----------
    samples : int
        Samples across the aperture. The far field repeats after this many λ/D.
    spacing : float
        Metres between samples.
    positions : (side,) array
        Metres from the axis, along rows and columns alike.
    transmission : (side, side) array
    area : float
        The collecting area in m².
    """

    def __init__(self, settings: AoSettings) -> None:
        self.samples = _samples_across(settings)
        self.spacing = settings.aperture / self.samples
        self.positions = _centred(self.samples + 2 * MARGIN, self.spacing)

        fine_samples = self.samples * max(4, math.ceil(FINE_SAMPLES / self.samples))
        fine_spacing = settings.aperture / fine_samples
        fine_positions = _centred(fine_samples, fine_spacing)
        outline = _outline(fine_positions, fine_spacing, settings)
        self.area = float(outline.sum()) * fine_spacing**2

        distances = np.subtract.outer(self.positions, fine_positions) / self.spacing
        low_pass = _windowed_sinc(distances) * fine_spacing / self.spacing
        self.transmission: Floats = low_pass @ outline @ low_pass.T


def star_electrons(area: float, settings: AoSettings) -> float:
    """The star's photo-electrons in one frame, over the whole focal plane, for `area` in m²."""
    flux = ZERO_POINT * settings.bandwidth * math.pow(10, -0.4 * settings.star_magnitude)
    return flux * area * settings.exposure * settings.throughput


def _samples_across(settings: AoSettings) -> int:
    """Enough samples that the far field's repeats stay out of the image."""
    field = settings.image_size / settings.sampling  # λ/D
    seeing = settings.aperture / settings.imaging_r0  # λ/D
    # Uncorrected frames put all their light in the seeing disc, whose wings then matter more.
    halo = seeing if settings.settled else 2 * seeing
    needs = {
        "lower image_size or raise sampling": 2 * field,
        "lower lenslets": 2 * settings.lenslets,
        "raise r0 or wavelength, or lower aperture": field / 2 + halo,
    }
    remedy, needed = max(needs.items(), key=lambda need: need[1])
    if needed > MOST_SAMPLES:
        raise InputError(
            f"These settings need {math.ceil(needed)} samples across the pupil, and the limit is "
            f"{MOST_SAMPLES}; {remedy}."
        )
    return 8 * math.ceil(max(needed, 32) / 8)  # multiples of 8 make quick FFTs


def _centred(count: int, spacing: float) -> Floats:
    return (np.arange(count, dtype=np.float64) - (count - 1) / 2) * spacing


def _outline(positions: Floats, spacing: float, settings: AoSettings) -> Floats:
    """The open share of each sample. The first arm points along +column."""

    def covered(distance: Floats, width: float) -> Floats:
        """The share of a sample, `distance` from the middle of a strip, that the strip covers."""
        return np.clip((width / 2 - np.abs(distance)) / spacing + 0.5, 0, min(1, width / spacing))

    rows, columns = positions[:, None], positions[None, :]
    radius = np.hypot(rows, columns)
    outline = covered(radius, settings.aperture) - covered(radius, settings.obscuration)
    for angle in np.linspace(0, 2 * np.pi, settings.arms, endpoint=False):
        along = columns * np.cos(angle) + rows * np.sin(angle)
        across = rows * np.cos(angle) - columns * np.sin(angle)
        outline *= 1 - (along > 0) * covered(across, settings.arm_width)
    return outline


def _windowed_sinc(distances: Floats) -> Floats:
    """A low-pass kernel with its cut at the Nyquist frequency; `distances` are in samples."""
    kernel = np.zeros_like(distances)
    inside = np.abs(distances) < MARGIN
    near = distances[inside]
    window = np.i0(KAISER_BETA * np.sqrt(1 - (near / MARGIN) ** 2)) / np.i0(KAISER_BETA)
    kernel[inside] = np.sinc(near) * window
    return kernel
