"""What a reader of the results should be told, though the scan could go on."""

import numpy as np

from prewhiten.arrays import Floats
from prewhiten.scanning.angles import require_rotation
from prewhiten.scanning.psf import Psf
from prewhiten.scanning.rings import radial_mean
from prewhiten.scanning.sky import Sky
from prewhiten.scanning.sources import Found

__all__ = [
    "NO_STAR",
    "about_noise",
    "about_psf",
    "about_rotation",
    "about_sign",
    "about_sources",
    "about_training",
]

NO_STAR = (
    "No star's halo shows, so the middle of the frame was taken for the centre. If the sky turns "
    "about another point, sources are lost or misplaced: give the centre."
)

_LEAST_MARGIN = 1.2  # widths
_UNEVEN = 1.7  # the median miss of log variance from its ring's; real frames give about 0.3
_UNLIKE = 3  # times the noise that the training cases foretell
_WRONG_SIGN_SNR, _WRONG_SIGN_LEAD = 6.0, 1.3


def about_noise(variance: Floats, fwhm: float, sky: Sky) -> list[str]:
    is_live = np.isfinite(variance) & (variance > 0)
    if not is_live.any():
        return []
    logs = np.log(variance, where=is_live, out=np.zeros_like(variance))
    misses = logs - radial_mean(logs, is_live, sky.radius, fwhm / 3)
    if np.median(np.abs(misses[is_live])) < _UNEVEN:
        return []
    return [
        "What varies in these frames is mostly not noise about the star, so candidates may be "
        "wrong. Add noise to a simulation, or mask a source that outshines the star."
    ]


def about_psf(psf: Psf) -> list[str]:
    if psf.margin >= _LEAST_MARGIN:
        return []
    return [
        f"The PSF's image ends {psf.margin:.1f} widths from its core. Real sources have no such "
        "edge, so fluxes and S/N may be far too low. Give a larger image."
    ]


def about_rotation(name: str, degrees: Floats, fwhm: float, sky: Sky) -> list[str]:
    moving = require_rotation(name, degrees, fwhm, max(sky.shape) / 2)
    if moving < 2 * fwhm:
        return []
    return [
        f"The sky turns by only {np.ptp(degrees):.3g} degrees. Within {moving:.0f} pixels of the "
        "star a source moves by less than its own width, so the limits there are poor."
    ]


def about_sign(peak: float, negated_peak: float) -> list[str]:
    if negated_peak <= max(_WRONG_SIGN_SNR, _WRONG_SIGN_LEAD * peak):
        return []
    return [
        f"With the angles negated, a source stands out more: S/N {negated_peak:.0f} against "
        f"{peak:.0f}, before any is removed. The angles may have the wrong sign."
    ]


def about_training(found: Found) -> list[str]:
    if found.maps.excess < _UNLIKE:
        return []
    return [
        f"The maps are {found.maps.excess:.0f} times as noisy as the training cases foretell, so "
        "sources may be lost. Check that the cube has their unit, exposure, noise and centre."
    ]


def about_sources(found: Found) -> list[str]:
    if found.has_settled:
        return []
    return [
        "The fit of the brightest sources did not settle, so their errors are too small. They may "
        "be extended or saturated, or the PSF may be wrong."
    ]
