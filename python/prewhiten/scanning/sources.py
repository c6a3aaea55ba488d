"""Finding sources, fitting them, and taking the bright ones out of the data.

A bright source teaches the covariance to suppress it. So it is subtracted, and the background is
estimated again, until the map of what is left has no height and no slope at its place. That is the
fit of greatest likelihood.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from prewhiten.arrays import Floats
from prewhiten.scanning.calibration import Calibrated
from prewhiten.scanning.center import vertex
from prewhiten.scanning.misfit import with_misfit

__all__ = ["Found", "Source", "find_sources", "value_at"]

BRIGHT = 5.0  # the S/N from which a source is removed
LISTED = 3.0
MOST_REMOVED = 50
_MOST_ROUNDS = 20
_LOBES = 0.4  # a peak below this share of the highest may be one of that source's own lobes
_SETTLED = 1.5  # standard errors; each round leaves about a third of the last one's step


class Source(NamedTuple):
    row: float
    column: float
    flux: float


class _Pace(NamedTuple):
    """The beam only estimates a peak's curvature, so steps shorten once they overshoot."""

    gain: float = 1.0
    slope: Floats = np.zeros(2)  # before the last step


class Found(NamedTuple):
    maps: Calibrated  # with each removed source put back as a plain peak
    sources: list[Source]
    removed: int  # the first of them
    has_settled: bool


def find_sources(maps: Calibrated, measure: Callable[[list[Source]], Calibrated]) -> Found:
    """From the data's maps. ``measure(sources)`` gives those of the data less the sources."""
    fitted: list[Source] = []
    paces: dict[Source, _Pace] = {}
    for turn in range(_MOST_ROUNDS):
        subtracted, maps = fitted, measure(fitted) if turn else maps
        steps = [_refined(maps, one, paces.get(one, _Pace())) for one in subtracted]
        paces = {one: pace for one, _, pace in steps}
        maps = with_misfit(maps, subtracted)
        fitted = [one for one in paces if one.flux > LISTED * maps.error_at(*one[:2])]
        largest = max((size for _, size, _ in steps), default=0.0)
        peaks = _peaks(maps, fitted)
        # What is left of a source that is not yet fitted must not pass for another.
        least = max(BRIGHT, largest, *(_LOBES * snr for _, snr in peaks[:1]))
        bright = [one for one, snr in peaks if snr >= least][: MOST_REMOVED - len(fitted)]
        has_settled = not bright and largest < _SETTLED
        if has_settled:
            break
        fitted += bright
    faint = [one for one, _ in _peaks(maps, fitted)]
    if not (fitted or faint):  # the highest peak still tells what the field holds
        faint = [one for one, _ in _peaks(maps, [], 0)[:1]]
    return Found(_restored(maps, subtracted), fitted + faint, len(fitted), has_settled)


def value_at(image: Floats, row: float, column: float) -> tuple[float, Floats]:
    """The value and the slope between pixels, from a spline through the nearby ones."""
    first = np.maximum([round(row) - 6, round(column) - 6], 0)
    patch, step = image[first[0] : first[0] + 13, first[1] : first[1] + 13], 0.01
    offsets = step * np.array([[0, 1, 0, -1, 0], [0, 0, 1, 0, -1]])
    places = (np.array([row, column]) - first)[:, None] + offsets
    values = ndimage.map_coordinates(patch, places, order=5, mode="nearest")
    return float(values[0]), (values[1:3] - values[3:]) / (2 * step)


def _peaks(
    maps: Calibrated, known: list[Source], least: float = LISTED
) -> list[tuple[Source, float]]:
    """The local maxima of S/N that are a PSF width from any higher or known one, highest first."""
    snr = maps.snr
    rows, columns = np.nonzero((snr > least) & (snr == ndimage.maximum_filter(snr, 3)))
    taken, found = [(one.row, one.column) for one in known], []
    for index in np.argsort(-snr[rows, columns]):
        place = vertex(snr, rows[index], columns[index])
        if not taken or np.hypot(*np.subtract(taken, place).T).min() > maps.fwhm:
            taken.append(place)
            height = value_at(snr, *place)[0]
            found.append((Source(*place, height * maps.error_at(*place)), height))
    return found


def _refined(maps: Calibrated, source: Source, pace: _Pace) -> tuple[Source, float, _Pace]:
    """One Newton step, and its size in standard errors."""
    height, slope = value_at(maps.snr, source.row, source.column)
    error = maps.error_at(source.row, source.column)
    if math.isinf(error):
        return source, 0.0, pace
    flux, gain = source.flux + height * error, pace.gain
    if pace.slope.any():  # the secant method, along the last step
        left = float(slope @ pace.slope / (pace.slope @ pace.slope))
        gain = min(gain / min(max(1 - left, 0.5), 3), 1)
    beam = maps.beam_at(source.row, source.column)
    misplacement = gain * slope @ beam  # in standard errors, along each of the beam's axes
    step = misplacement * error / max(flux, source.flux)
    move = beam @ step / max(1, 2 * math.hypot(*step))
    row, column = np.clip(move + source[:2], 0, np.array(maps.snr.shape) - 1).tolist()
    if not maps.is_searched[round(row), round(column)]:
        row, column = source[:2]
    return Source(row, column, flux), math.hypot(height, *misplacement), _Pace(gain, slope)


def _restored(maps: Calibrated, sources: list[Source]) -> Calibrated:
    snr = maps.snr.copy()
    for row, column, flux in sources:
        beam = maps.beam_at(row, column)
        near = maps.square_about(row, column, 8 * np.abs(beam).max())
        offsets = np.moveaxis(np.mgrid[near], 0, -1) - (row, column)
        squares = np.sum((offsets @ np.linalg.inv(beam).T) ** 2, axis=-1)
        snr[near] += flux / maps.error_at(row, column) * np.exp(-squares / 2)
    return replace(maps, flux=snr * maps.error)
