"""Sliding a region's template over whole images, as if the signal's place were unknown."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from prewhiten.arrays import Floats, Indices
from prewhiten.errors import InputError
from prewhiten.evaluation.holdout import Holdout
from prewhiten.io.ensemble import Ensemble
from prewhiten.io.region import Region
from prewhiten.observers import Observer
from prewhiten.progress import track
from prewhiten.stats import Lroc, lroc

__all__ = ["Search", "checked_radius", "require_room", "search"]

_DECOY_SHARE, _DECOY_CASES = 0.25, 5  # that peak at one wrong place, before it is pointed out


class Search(NamedTuple):
    figures: Lroc
    decoy: tuple[int, int] | None  # a wrong place at which many present cases peak


def checked_radius(radius: object, *, measured: bool) -> float | None:
    if radius is None:
        return None
    if isinstance(radius, bool) or not (isinstance(radius, Real) and 0 <= float(radius) < math.inf):
        raise InputError(f"localize is {radius!r}; give a radius in pixels, 0 or more.")
    if not measured:
        raise InputError(
            "localize (--localize) searches images that hold noise, but these are noiseless. Add "
            "photon and read noise to them, and treat them as measured (--measured)."
        )
    return float(radius)


def require_room(region: Region | None) -> None:
    if region is None or region.shape == region.image_shape:
        raise InputError(
            "localize (--localize) slides a region's template over the image. Give a region "
            "(--roi) around the signal, smaller than the image."
        )


def search(
    observers: Sequence[Observer],
    region: Region,
    holdout: Holdout,
    radius: float,
    labels: dict[str, Any],
) -> list[Search]:
    """Each observer's LROC on the test cases. `labels` are keywords for `lroc`."""
    background = _mean(holdout.training.absent)
    templates = np.stack([one.template.reshape(-1, *region.shape) for one in observers])
    (absent, _), (present, corners) = (_maxima(one, background, templates) for one in holdout.test)
    home, found = (region.rows.start, region.columns.start), []
    for absent_scores, present_scores, places in zip(absent, present, corners, strict=True):
        is_localised = np.hypot(*(places - home).T) <= radius
        figures = lroc(absent_scores, present_scores, is_localised, **labels)
        centres = places[~is_localised] + np.array(region.shape) // 2
        found.append(Search(figures, _decoy(centres, radius, len(places))))
    return found


def _mean(cases: Ensemble) -> Floats:
    """Each pixel's mean over the cases that define it, and NaN if none does."""
    total, count = np.zeros((2, cases.frames, *cases.image_shape))
    for chunk in cases.chunks():
        values = cases.read(chunk)
        is_known = np.isfinite(values)
        total += values.sum(axis=0, where=is_known)
        count += is_known.sum(axis=0)
    return np.asarray(total / np.where(count > 0, count, np.nan))


def _maxima(cases: Ensemble, background: Floats, templates: Floats) -> tuple[Floats, Indices]:
    """The best score, (templates, cases), and the row and column of its window's first pixel.

    Only windows that lie inside the image and hold no undefined pixel compete, so the transform's
    wrapping never shows. The region's own window is always one of them.
    """
    from scipy import fft

    shape, window = cases.image_shape, templates.shape[-2:]
    grid = [fft.next_fast_len(size, real=True) for size in shape]
    rows, columns = (size - side + 1 for size, side in zip(shape, window, strict=True))
    filters, box = (fft.rfft2(one, grid).conj() for one in (templates, np.ones(window)))
    scores = np.empty((len(templates), cases.chosen.size))
    places = np.empty(scores.shape, np.intp)

    def maps(spectra: Any) -> Floats:
        return np.asarray(fft.irfft2(spectra, grid)[:, :rows, :columns].reshape(len(spectra), -1))

    for chunk in track(cases.chunks(), "Localising"):
        values = cases.read(chunk) - background
        is_unknown = ~np.isfinite(values)
        values[is_unknown] = 0
        spectra, penalty = fft.rfft2(values, grid), np.zeros(1)
        if is_unknown.any():
            holes = maps(fft.rfft2(is_unknown.any(axis=1).astype(float), grid) * box)
            penalty = np.where(holes > 0.5, np.inf, 0)
        for index, matched in enumerate(filters):
            found = maps((spectra * matched).sum(axis=1)) - penalty
            scores[index, chunk], places[index, chunk] = found.max(axis=1), found.argmax(axis=1)
    return scores, np.stack(np.divmod(places, columns), axis=-1)


def _decoy(misses: Indices, radius: float, cases: int) -> tuple[int, int] | None:
    """The commonest place of the misses, if they crowd there as noise would not make them."""
    if not len(misses):
        return None
    places, counts = np.unique(misses, axis=0, return_counts=True)
    row, column = places[counts.argmax()].tolist()
    crowd = np.count_nonzero(np.hypot(*(misses - (row, column)).T) <= radius)
    return (row, column) if crowd >= max(_DECOY_SHARE * cases, _DECOY_CASES) else None
