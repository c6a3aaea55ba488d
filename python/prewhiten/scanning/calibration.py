"""From a detector's maps to fluxes and errors that the data themselves bear out.

No model of speckles is exact, so b/√a is scaled to unit spread on each ring. That spread comes from
a ring's few independent samples, which gives S/N Student's tails (Mawet et al., ApJ 792, 97, 2014).
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage, special

from prewhiten.arrays import Floats
from prewhiten.scanning.detector import Maps
from prewhiten.scanning.rings import radial_mean

__all__ = ["Calibrated", "five_sigma_threshold"]

# Lengths are in PSF widths.
_NARROW, _BROAD = 0.3, 1.0  # standard deviations of the windows over radius
_PRIOR_AREA = 1.0  # what the broad window's spread counts for in the narrow one's
_SUSPECT = 3.3  # a peak this high may be a source, so it is not counted as noise,
_SUSPECT_REACH = 1.2  # nor are the dark lobes within this distance of it
_LEAST_COVERAGE = 0.5


@dataclass(frozen=True, eq=False)
class Calibrated:
    """Flux and its error, both zero where nothing was searched."""

    flux: Floats
    error: Floats
    is_searched: NDArray[np.bool_]
    beam: float  # the standard deviation, in pixels, of the Gaussian that fits a peak's top
    fwhm: float

    @classmethod
    def of(
        cls,
        maps: Maps,
        radius: Floats,
        fwhm: float,
        inner: float,
        removed: list[tuple[float, float]],
    ) -> Self:
        """`removed` are the places where a source was fitted, and so took the noise with it."""
        is_searched = (maps.coverage >= _LEAST_COVERAGE) & (maps.response > 0) & (radius >= inner)
        response = np.where(is_searched, maps.response, np.inf)
        raw = maps.match / np.sqrt(response)
        if not raw.any():
            return cls(raw, raw, np.zeros_like(is_searched), fwhm, fwhm)

        # Start from a geometric mean, which a source hardly moves. It is 0.66 for unit noise.
        is_noise, is_peak = is_searched, np.zeros_like(is_searched)
        for row, column in removed:
            is_peak[round(row), round(column)] = True
        size = np.abs(raw) + 0.1 * np.median(np.abs(raw[is_searched]))
        spread = (
            np.exp(radial_mean(np.log(size + math.ulp(0)), is_noise, radius, _BROAD * fwhm)) / 0.66
        )
        for _ in range(2):
            if (is_peak | (raw > _SUSPECT * spread)).any():
                distance = ndimage.distance_transform_edt(~(is_peak | (raw > _SUSPECT * spread)))
                is_noise = is_searched & (distance > _SUSPECT_REACH * fwhm)
            if is_noise.sum() < is_searched.sum() / 4:
                is_noise = is_searched
            broad = radial_mean(raw**2, is_noise, radius, _BROAD * fwhm)
            prior = broad, _PRIOR_AREA * fwhm**2
            spread = np.sqrt(radial_mean(raw**2, is_noise, radius, _NARROW * fwhm, prior))
        is_searched &= spread > 0
        beam = _beam(
            np.where(is_noise & is_searched, raw / np.where(is_searched, spread, 1), np.nan)
        )
        return cls(
            maps.match / response, spread / np.sqrt(response), is_searched, beam or fwhm / 3, fwhm
        )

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

    def significance(self, snr: float, separation: float) -> float:
        """The Gaussian deviate that is as rare as this S/N, at one position."""
        samples = _samples(separation, self.fwhm)
        chance = special.stdtr(samples - 1, -snr / np.sqrt(1 + 1 / samples))
        return -float(special.ndtri(max(chance, 1e-300)))

    def false_alarm(self, significance: float) -> float:
        """The chance that noise gives a peak as significant anywhere in the searched area.

        Rice's formula counts the peaks that a smooth Gaussian field is expected to have.
        """
        u, pixels = max(significance, 1.0), int(self.is_searched.sum())
        peaks = pixels / self.beam**2 * u * math.exp(-(u**2) / 2) / (2 * math.pi) ** 1.5
        return -math.expm1(-max(peaks, float(special.ndtr(-significance))))


def five_sigma_threshold(separation: Floats, fwhm: float) -> Floats:
    """The S/N that is as rare there as 5 standard deviations of a Gaussian."""
    samples = _samples(separation, fwhm)
    return np.asarray(-special.stdtrit(samples - 1, special.ndtr(-5)) * np.sqrt(1 + 1 / samples))


def _samples(separation: ArrayLike, fwhm: float) -> Floats:
    """The resolution elements of a ring, but for the one under test."""
    return np.asarray(2 * math.pi * np.maximum(np.divide(separation, fwhm), 1) - 1)


def _beam(noise: Floats) -> float | None:
    """Behind an optimal filter a source has the shape of the noise's autocorrelation.

    Its curvature at the top is the mean squared slope of noise with unit variance.
    """
    steps = np.concatenate([np.diff(noise, axis=axis).ravel() for axis in (0, 1)])
    steps = steps[~np.isnan(steps)]
    if not steps.any():
        return None
    correlation = max(1 - float(np.mean(steps**2)) / 2, 0.2)  # between neighbours
    return math.sqrt(-0.5 / math.log(correlation))
