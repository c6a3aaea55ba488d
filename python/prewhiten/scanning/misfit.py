"""Allowing for what a wrong or noisy PSF leaves around a bright source that was subtracted."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from prewhiten.scanning.calibration import Calibrated, robust_spread

__all__ = ["with_misfit"]

_CORE, _WINDOW, _REACH = 0.5, 0.25, 8  # PSF widths
_CHANCE = 1.5  # the spread that noise may show in a small ring's few samples
_WORST_SHARE = 0.1  # of a source's S/N, that a misfit may add to the spread


def with_misfit(maps: Calibrated, subtracted: Iterable[tuple[float, float, float]]) -> Calibrated:
    """Raise the errors on each ring about a source by the excess spread of S/N there.

    A misfit leaves lobes all round the ring, where a true neighbour is one peak on it.
    """
    factor = np.ones_like(maps.error)
    for row, column, flux in subtracted:
        most = _WORST_SHARE * flux / maps.error_at(row, column)
        if most <= 1:
            continue
        near = maps.square_about(row, column, _REACH * maps.fwhm)
        rows, columns = np.ogrid[near]
        distance = np.hypot(rows - row, columns - column)
        is_used = maps.is_searched[near] & (distance > max(_CORE * maps.fwhm, 1.5))
        is_used &= distance <= _REACH * maps.fwhm  # in a corner, a neighbour would fill its ring
        if is_used.any():
            spread = robust_spread(maps.snr[near], is_used, distance, _WINDOW * maps.fwhm)
            excess = np.sqrt(np.clip(spread**2 - _CHANCE**2, 0, most**2))
            factor[near] = np.maximum(factor[near], np.hypot(1, excess * is_used))
    return replace(maps, error=maps.error * factor)
