"""From a detector's maps to fluxes and errors that the data themselves bear out.

No model of speckles is exact, so b/√a is scaled to unit spread on each ring. That spread comes from
a ring's few independent samples, which gives S/N Student's tails (Mawet et al., ApJ 792, 97, 2014).
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage, special

from prewhiten.arrays import Floats
from prewhiten.scanning.detector import LEAST_COVERAGE, Maps
from prewhiten.scanning.rings import radial_mean
from prewhiten.scanning.sky import Sky

__all__ = [
    "Calibrated",
    "five_sigma_threshold",
    "ring_spread",
    "robust_spread",
]

# Lengths are in PSF widths.
_NARROW, _BROAD, _BEAM_WINDOW = 0.3, 1.0, 2.0  # standard deviations of the windows over radius
_PRIOR_AREA = 1.0  # what the broad window's spread counts for in the narrow one's
_SUSPECT = 3.3  # a peak this high may be a source, so it is not counted as noise,
_SUSPECT_REACH = 1.2  # nor are the dark lobes within this distance of it


@dataclass(frozen=True, eq=False)
class Calibrated:
    """Flux and its error, both zero where nothing was searched."""

    flux: Floats
    error: Floats
    is_searched: NDArray[np.bool_]
    beam: Floats  # the radial and the tangential σ, in pixels, of the Gaussian like a peak's top
    fwhm: float
    center: tuple[float, float]
    excess: float = 1.0  # the median spread of S/N before it was scaled

    @classmethod
    def of(
        cls,
        maps: Maps,
        sky: Sky,
        fwhm: float,
        inner: float,
        removed: list[tuple[float, float]],
    ) -> Self:
        """`removed` are the places where a source was fitted, and so took the noise with it."""
        radius = sky.radius
        is_searched = (maps.coverage >= LEAST_COVERAGE) & (maps.response > 0) & (radius >= inner)
        is_searched &= maps.variance > 0
        response = np.where(is_searched, maps.response, np.inf)
        deviation = np.sqrt(np.where(is_searched, maps.variance, 1))
        raw = maps.match * is_searched / deviation
        if not raw.any():
            return cls(raw, raw, np.zeros_like(is_searched), raw, fwhm, sky.center)

        spread, is_noise = ring_spread(raw, is_searched, radius, fwhm, removed)
        is_searched &= spread > 0
        noise = np.divide(raw, spread, where=is_noise & is_searched, out=np.full_like(raw, np.nan))
        error = spread * deviation / response
        beam, excess = _beam(noise, sky, fwhm), float(np.median(spread[is_noise]))
        return cls(maps.match / response, error, is_searched, beam, fwhm, sky.center, excess)

    @cached_property
    def snr(self) -> Floats:
        return np.divide(
            self.flux, self.error, where=self.is_searched, out=np.zeros_like(self.flux)
        )

    def error_at(self, row: float, column: float) -> float:
        """Between pixels, from those of its four neighbours that were searched."""
        error, weight = (
            ndimage.map_coordinates(one, [[row], [column]], float, order=1, mode="nearest")[0]
            for one in (self.error, self.is_searched.view(np.uint8))
        )
        return float(error / weight) if weight else math.inf

    def square_about(self, row: float, column: float, reach: float) -> tuple[slice, ...]:
        """The rows and columns within `reach`, as far as the maps go."""
        return tuple(
            slice(max(round(at) - math.ceil(reach), 0), min(round(at) + math.ceil(reach) + 1, size))
            for at, size in zip((row, column), self.flux.shape, strict=True)
        )

    def beam_at(self, row: float, column: float) -> Floats:
        """The matrix whose columns are the beam's radial and tangential σ, as (row, column)."""
        angle = math.atan2(row - self.center[0], column - self.center[1])
        axes = np.array([[math.sin(angle), math.cos(angle)], [math.cos(angle), -math.sin(angle)]])
        return np.asarray(axes * self.beam[:, round(row), round(column)])

    @cached_property
    def _beam_areas(self) -> float:
        return float(np.sum(1 / self.beam.prod(axis=0)[self.is_searched]))

    def significance(self, snr: float, separation: float) -> float:
        """The Gaussian deviate that is as rare as this S/N, at one position."""
        samples = _samples(separation, self.fwhm)
        chance = special.stdtr(samples - 1, -snr / np.sqrt(1 + 1 / samples))
        return -float(special.ndtri(max(chance, 1e-300)))

    def false_alarm(self, significance: float) -> float:
        """The chance that noise gives a peak as significant anywhere in the searched area.

        Rice's formula counts the peaks that a smooth Gaussian field is expected to have.
        """
        u = max(significance, 1.0)
        peaks = self._beam_areas * u * math.exp(-(u**2) / 2) / (2 * math.pi) ** 1.5
        return -math.expm1(-max(peaks, float(special.ndtr(-significance))))


def ring_spread(
    snr: Floats,
    is_searched: NDArray[np.bool_],
    radius: Floats,
    fwhm: float,
    removed: Iterable[tuple[float, float]] = (),
    lacking: Floats | float = 0.0,
) -> tuple[Floats, NDArray[np.bool_]]:
    """The spread on each ring, and where it was taken. `lacking` is a variance that `snr` omits."""
    is_noise, is_peak, power = is_searched, np.zeros_like(is_searched), snr**2 + lacking
    for row, column in removed:
        is_peak[round(row), round(column)] = True
    spread = robust_spread(np.sqrt(power), is_searched, radius, _BROAD * fwhm)
    for _ in range(2):
        if (is_suspect := is_peak | (snr > _SUSPECT * spread)).any():
            distance = ndimage.distance_transform_edt(~is_suspect)
            is_noise = is_searched & (distance > _SUSPECT_REACH * fwhm)
        if is_noise.sum() < is_searched.sum() / 4:
            is_noise = is_searched
        prior = radial_mean(power, is_noise, radius, _BROAD * fwhm), _PRIOR_AREA * fwhm**2
        spread = np.sqrt(radial_mean(power, is_noise, radius, _NARROW * fwhm, prior))
    return spread, is_noise


def robust_spread(
    values: Floats, is_used: NDArray[np.bool_], radius: Floats, window: float
) -> Floats:
    """On rings, by a geometric mean, which a source hardly moves. That is 0.66 for unit noise."""
    size = np.abs(values) + 0.1 * np.median(np.abs(values[is_used]))
    return np.exp(radial_mean(np.log(size + math.ulp(0)), is_used, radius, window)) / 0.66


def five_sigma_threshold(separation: Floats, fwhm: float) -> Floats:
    """The S/N that is as rare there as 5 standard deviations of a Gaussian."""
    samples = _samples(separation, fwhm)
    return np.asarray(-special.stdtrit(samples - 1, special.ndtr(-5)) * np.sqrt(1 + 1 / samples))


def _samples(separation: ArrayLike, fwhm: float) -> Floats:
    """The resolution elements of a ring, but for the one under test."""
    return np.asarray(2 * math.pi * np.maximum(np.divide(separation, fwhm), 1) - 1)


def _beam(noise: Floats, sky: Sky, fwhm: float) -> Floats:
    """A peak's radial and tangential width at each pixel. `noise` is NaN where it is unknown.

    Behind an optimal filter a source has the shape of the noise's autocorrelation, whose curvature
    is the mean squared slope. Along a row that is radial cos²θ + tangential sin²θ.
    """
    down, across = (np.diff(noise, axis=axis, append=np.nan) ** 2 for axis in (0, 1))
    is_used = (down > 0) & (across > 0)
    if not is_used.any():
        return np.full((2, *noise.shape), fwhm / 3)
    rows = np.arange(len(noise))[:, None] - sky.center[0]
    cosine = 1 - 2 * rows**2 / np.maximum(sky.radius, 0.5) ** 2  # of 2θ
    total, excess = (
        radial_mean(one, is_used, sky.radius, _BEAM_WINDOW * fwhm)
        for one in (across + down, 2 * (across - down) * cosine)
    )
    excess = np.clip(excess, -0.7 * total, 0.7 * total)
    correlation = 1 - np.stack([total + excess, total - excess]) / 4  # between neighbours
    return np.asarray(np.sqrt(-0.5 / np.log(np.clip(correlation, 0.2, 1 - 1e-9))))
