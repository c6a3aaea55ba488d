"""`auto` for measured images: choosing a candidate by cross-validation inside the training set."""

import math
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import batched
from typing import NamedTuple

import numpy as np

from prewhiten.arrays import Floats, Indices
from prewhiten.covariance.stationary import transformed
from prewhiten.errors import InputError
from prewhiten.io.ensemble import Ensemble
from prewhiten.observers.auto.hot_pixels import HotPixels
from prewhiten.observers.auto.measured_candidates import Candidates
from prewhiten.observers.auto.spot import Spot
from prewhiten.observers.budget import hotelling_bytes
from prewhiten.observers.fitted import Choice, Fitted, Method
from prewhiten.observers.scoring import score_cases
from prewhiten.observers.training import Training
from prewhiten.parallel import Team, single_threaded_blas
from prewhiten.progress import track
from prewhiten.stats.splits import CaseGroups

__all__ = ["fit_measured", "measured_bytes"]

_FOLDS = 5
_ENOUGH_SCORES = 800  # held out; they tell rivals apart to a few hundredths in d′
# A rival must lead the favourite by this many standard errors, since among some twenty-five
# candidates and a few cases, one nearly always leads by chance.
_LEAD = 2.0
_VECTORS, _IMAGES = 36, 72  # held beside one Hotelling fit's
_TEMPLATE_VALUES = 1 << 18  # scored in one pass


def measured_bytes(team: Team, training: Training, method: Method) -> int:
    """The covariances for all the cases and for a fold, the spot, and channels."""
    absent, cases = training.absent, sum(one.chosen.size for one in training.classes)
    doubles = _VECTORS * absent.pixels + _IMAGES * math.prod(absent.image_shape) + 4 * cases**2
    transforming = 4 * max(absent.pixels, min(cases * absent.pixels, _TEMPLATE_VALUES))
    return hotelling_bytes(team, training, method) + 8 * (doubles + transforming)


def fit_measured(team: Team, training: Training) -> Fitted:
    # The folds are many small fits, which the master does sooner than it could deal them out.
    alone, classes = team.alone(), [one.flattened() for one in training.classes]
    with ExitStack() as resources, single_threaded_blas():
        hot = HotPixels.find(alone, classes)
        cosines = [transformed(alone, one, hot.mended, resources) for one in classes]
        whole = Candidates(alone, classes, cosines, hot, training.signal)
        trials = [*_cross_validate(alone, classes, whole, training)]
        makers = whole.makers()
        chosen, merits = _choose([*makers], whole, trials)
        template = makers[chosen]().reshape(training.absent.case_shape)
        if "spot" in chosen:
            chosen += _spot_text(whole.spot_of(chosen), training.absent)
    tasks = [1] + [0] * (team.ranks - 1)
    return Fitted(np.ascontiguousarray(template), tasks, choice=Choice(chosen, len(trials), merits))


class _Trial(NamedTuple):
    """One fold's scores, for templates of unit norm."""

    held_out: list[Floats]  # for each class (candidates, cases), less the training cases' midpoint
    expected: Floats  # the gap (candidates,) that the given signal should make


def _folds(training: Training) -> list[Indices]:
    """The fold of each case of each class."""
    absent, present = training.absent, training.present
    groups = training.groups or CaseGroups.of(len(absent), len(present or absent), None)
    folds = groups.folds(_FOLDS)
    return [folds[0]] if present is None else [folds[0], folds[1].repeat(present.objects)]


def _cross_validate(
    team: Team, classes: list[Ensemble], whole: Candidates, training: Training
) -> Iterator[_Trial]:
    folds, held_out = _folds(training), np.zeros(len(classes), int)
    for fold in track(range(_FOLDS), "Cross-validating"):
        kept = [one != fold for one in folds]
        if min(map(np.sum, kept)) < 2 or all(map(np.all, kept)):
            continue
        try:
            candidates = whole.of_fold(kept)
        except InputError:  # what is left of the cases shows no noise, or no signal
            continue
        left_out = [one[~mask] for one, mask in zip(classes, kept, strict=True)]
        yield _trial(team, left_out, candidates, training.signal)
        held_out += [np.sum(~mask) for mask in kept]
        if held_out.min() * len(classes) >= _ENOUGH_SCORES:
            return


def _trial(
    team: Team, held_out: list[Ensemble], candidates: Candidates, signal: Floats | None
) -> _Trial:
    step, midpoint = max(1, _TEMPLATE_VALUES // held_out[0].pixels), candidates.midpoint
    scores, expected = [], []
    for makers in batched(candidates.makers().values(), step, strict=False):
        templates = _unit(np.stack([make().ravel() for make in makers]))
        centre = (templates @ midpoint)[:, None]
        scores.append(
            [
                (score_cases(team, one, templates) if len(one) else centre[:, :0]) - centre
                for one in held_out
            ]
        )
        expected.append(np.zeros(len(makers)) if signal is None else templates @ signal.ravel())
    by_class = [np.concatenate(one) for one in zip(*scores, strict=True)]
    return _Trial(by_class, np.concatenate(expected))


def _unit(vectors: Floats) -> Floats:
    """Scaled to unit norm along the last axis, whatever their size. Zero stays zero."""
    peaks = np.maximum(vectors.max(axis=-1), -vectors.min(axis=-1))
    scaled: Floats = vectors / np.maximum(peaks, math.ulp(0))[..., None]
    scaled /= np.maximum(np.sqrt(np.vecdot(scaled, scaled)), 1)[..., None]
    return scaled


def _choose(
    names: list[str], whole: Candidates, trials: list[_Trial]
) -> tuple[str, dict[str, float]]:
    """The chosen name, and each candidate's d′ from the pooled held-out scores."""
    classes = [np.hstack(one) for one in zip(*(trial.held_out for trial in trials), strict=True)]
    if not classes or min(one.shape[1] for one in classes) < 2:
        return whole.favourite, {}
    deviations = np.hstack([one - one.mean(axis=1, keepdims=True) for one in classes])
    freedom = deviations.shape[1] - len(classes)
    if classes[1:]:
        gap = classes[1].mean(axis=1) - classes[0].mean(axis=1)
        gap_variance = (1 - whole.pair_correlation) * sum(1 / one.shape[1] for one in classes)
    else:
        gap, gap_variance = np.mean([trial.expected for trial in trials], axis=0), 0.0
    spread = np.linalg.norm(deviations, axis=1) / math.sqrt(freedom)
    merits = gap / np.where(spread > 0, spread, np.inf)

    # The error of a difference in d′ between Gaussian scores with the correlation r.
    favourite = names.index(whole.favourite)
    r = np.clip(_unit(deviations) @ _unit(deviations[favourite]), -1, 1)
    spread_variance = np.abs(merits * merits[favourite]) * (1 - r**2) / freedom
    error = np.sqrt(2 * (1 - r) * gap_variance + spread_variance * (1 + whole.pair_correlation**2))
    leads = merits - merits[favourite] > _LEAD * error
    chosen = int(np.where(leads, merits, -np.inf).argmax()) if leads.any() else favourite
    return names[chosen], dict(zip(names, merits.tolist(), strict=True))


def _spot_text(spot: Spot, cases: Ensemble) -> str:
    region = cases.region
    top, left = (region.rows.start, region.columns.start) if region else (0, 0)
    place = f"{top + spot.row:g},{left + spot.column:g}"
    return f" (the spot is {spot.diameter:.1f} pixels wide, at {place})"
