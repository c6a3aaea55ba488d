"""Putting sources and noise into the astronomer's terms."""

import math
from typing import NamedTuple

import numpy as np

from prewhiten.arrays import Floats
from prewhiten.errors import real_number
from prewhiten.scanning.calibration import Calibrated, five_sigma_threshold
from prewhiten.scanning.null_peaks import observed_false_alarm
from prewhiten.scanning.results import Candidate, ContrastCurve
from prewhiten.scanning.sky import Sky
from prewhiten.scanning.sources import Found

__all__ = ["Units", "candidates", "contrast_curve"]


class Units(NamedTuple):
    """What a pixel and a unit of PSF flux come to."""

    separation: float
    separation_name: str
    flux: float
    flux_name: str

    @classmethod
    def of(cls, pixel_scale: float | None, star_flux: float | None) -> Units:
        length, light = (1.0, "pixels"), (1.0, "PSF")
        if pixel_scale is not None:
            length = real_number("The pixel scale", pixel_scale, 0, exclusive=True) / 1000, "arcsec"
        if star_flux is not None:
            light = 1 / real_number("The star's flux", star_flux, 0, exclusive=True), "star"
        return cls(*length, *light)


def candidates(
    found: Found, sky: Sky, units: Units, null_peaks: Floats, center_error: float
) -> list[Candidate]:
    maps, ranked = found.maps, []
    for index, (row, column, flux) in enumerate(found.sources):
        north, west = row - sky.center[0], column - sky.center[1]
        separation, error = math.hypot(north, west), maps.error_at(row, column)
        snr = flux / error
        significance = maps.significance(snr, separation)
        radial, tangential = np.hypot(
            maps.beam[:, round(row), round(column)] / max(snr, 1), center_error
        ).tolist()
        candidate = Candidate(
            row=row,
            column=column,
            position_error=math.hypot(radial, tangential) / math.sqrt(2),
            separation=separation * units.separation,
            separation_error=radial * units.separation,
            angle=math.degrees(math.atan2(-west, north)) % 360,
            angle_error=math.degrees(math.atan2(tangential, separation)),
            flux=flux * units.flux,
            flux_error=error * units.flux,
            snr=snr,
            false_alarm=max(maps.false_alarm(significance), observed_false_alarm(snr, null_peaks)),
            removed=index < found.removed,
        )
        ranked.append(((-candidate.false_alarm, significance, snr), candidate))
    return [one for _, one in sorted(ranked, key=lambda pair: pair[0], reverse=True)]


def contrast_curve(maps: Calibrated, sky: Sky, units: Units) -> ContrastCurve:
    """At each whole pixel of separation whose ring was mostly searched."""
    rings = np.rint(sky.radius[maps.is_searched]).astype(int)
    counts = np.bincount(rings)
    errors = np.split(maps.error[maps.is_searched][np.argsort(rings)], np.cumsum(counts))
    radii = np.arange(len(counts))
    radii = radii[(radii >= maps.fwhm) & (counts >= math.pi * radii)]
    noise = np.array([np.median(errors[ring]) for ring in radii]) * units.flux
    threshold = five_sigma_threshold(radii.astype(float), maps.fwhm)
    return ContrastCurve(
        radii.astype(float) * units.separation, threshold * noise, noise, threshold
    )
