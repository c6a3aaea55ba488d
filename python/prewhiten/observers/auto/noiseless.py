"""The `auto` observer for noiseless ensembles: a blend of templates, chosen by cross-validation.

Every candidate is fitted afresh for each fold, its signal and its choice of pixels included, and
is scored on the cases left out. The blend replaces the paper's template only if it beats it by
more than the error of that comparison.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from prewhiten.arrays import Floats
from prewhiten.covariance.capacitance import require_few_enough
from prewhiten.covariance.factor import is_wide
from prewhiten.errors import InputError
from prewhiten.observers.auto.learning_curve import spread_with_all_cases
from prewhiten.observers.auto.noiseless_candidates import (
    EVERY_PIXEL,
    MOST_POOLED_FRAMES,
    damped_hotelling,
    sparse_candidates,
)
from prewhiten.observers.auto.noiseless_folds import FOLDS, Fold, Moments, divide, groups_of
from prewhiten.observers.auto.pool import MOST_BOXES, MOST_POOLED, Pool, most_selected
from prewhiten.observers.auto.relevance import find_relevance, run_length
from prewhiten.observers.auto.stacking import HeldOut, advantage, best_blend, d_primes
from prewhiten.observers.fitted import Choice, Fitted, Method
from prewhiten.observers.hotelling import hotelling
from prewhiten.observers.scoring import score_cases
from prewhiten.observers.training import Training
from prewhiten.parallel import Team, single_threaded_blas
from prewhiten.parallel.slabs import PIXEL_UNIT
from prewhiten.progress import track
from prewhiten.stats.splits import CaseGroups

__all__ = ["fit_noiseless", "noiseless_bytes"]

_DOUBLE = 8
_KERNEL_BLOCKS = 16  # of each case: two for each of eight threads, beyond which the kernels share
_LEAST_LEAD = 0.005  # of d′; for less, the paper's template is kept
_CAUTIOUS_GROUPS = 32  # with this many, the blend must lead by two standard errors; with more, one


def noiseless_bytes(training: Training) -> int:
    """The least memory that fit_noiseless holds."""
    absent, sets = training.absent, FOLDS + 1
    objects = training.present.objects if training.present else 1
    columns, frame = len(absent) + objects, absent.pixels // absent.frames
    require_few_enough(columns - (objects == 1), absent.name)
    # Each training set's moments, filter and relevance; the candidates; and the cases being read.
    vectors = sets * (7 + objects * (objects > 1)) + 3 * objects + 50 + 3 * run_length(absent)
    channels = min(MOST_POOLED, frame) + most_selected(frame) + 2 * MOST_BOXES + 4 * sets
    doubles = vectors * absent.pixels + columns * absent.frames * channels + MOST_BOXES * frame
    # The learning curve keeps to the cases' side until they are twice as many as the pixels.
    side = absent.pixels if objects == 1 and is_wide(len(absent), 2 * absent.pixels) else columns
    doubles += 6 * side**2 + _KERNEL_BLOCKS * min(PIXEL_UNIT, absent.pixels) * columns
    return _DOUBLE * doubles + _candidate_bytes(training)


def _candidate_bytes(training: Training) -> int:
    """What a thread holds while it fits one candidate on selected pixels."""
    absent, frame = training.absent, training.absent.pixels // training.absent.frames
    objects = training.present.objects if training.present else 1
    columns, channels = len(absent) + objects, most_selected(frame) + MOST_BOXES
    matrices = 10 * channels**2 + 8 * min(absent.frames, MOST_POOLED_FRAMES) ** 2 + 2 * columns**2
    values = columns * (channels + 5 * min(channels, 64)) + 4 * objects * channels
    return _DOUBLE * (absent.frames * values + matrices + 2 * MOST_BOXES * frame)


def fit_noiseless(team: Team, training: Training) -> Fitted:
    """Fit the template that cross-validation inside the training set favours."""
    plain = hotelling(team, training, Method())  # which also checks the values
    groups = groups_of(training)
    folds = divide(training, groups)
    if not folds:
        return plain._replace(choice=Choice("hotelling: too few cases to cross-validate", 0, {}))

    # Workers would keep the slabs of every fold, so the master fits those alone.
    alone = team.alone()
    try:
        with single_threaded_blas(), np.errstate(all="raise", under="ignore"):
            names, templates, scores = _cross_validate(alone, training, plain, groups, folds)
            weights, choice = _choose(names, scores)
    except InputError, FloatingPointError, np.linalg.LinAlgError:
        # All the cases together were fitted, so this is a fold with no signal or no noise, say.
        return plain._replace(choice=Choice("hotelling: the folds could not be fitted", 0, {}))

    if weights is None:
        return plain._replace(choice=choice)
    return Fitted((weights @ templates).reshape(plain.template.shape), plain.tasks, choice=choice)


def _cross_validate(
    team: Team, training: Training, plain: Fitted, groups: CaseGroups, folds: Sequence[Fold]
) -> tuple[list[str], Floats, list[HeldOut]]:
    """The candidates' names, their flat templates from all the cases, and each fold's scores."""
    absent = training.absent
    sets = [*(fold.training for fold in folds), training]
    trained = [*(fold.trained for fold in folds), np.arange(len(absent))]
    whole = Moments.of_fitted(team, training, plain)
    moments = [*(Moments.of(team, fold.training) for fold in track(folds, "Folds")), whole]
    shrinkage = spread_with_all_cases(team, absent, whole, groups.absent)
    relevance = find_relevance(absent, trained, moments)
    pool = Pool.gather(absent, whole, relevance)
    sparse = sparse_candidates(pool)
    threads = min(team.engine.threads, 1 + max(team.room, 0) // 2 // _candidate_bytes(training))

    def templates_of(index: int) -> Floats:
        own, relevant = moments[index], relevance[index]
        damped = damped_hotelling(team, sets[index], own, relevant)
        selection = pool.select(trained[index], relevant)
        with ThreadPoolExecutor(threads) as workers:
            others = list(workers.map(lambda one: one.fit(selection, own, relevant), sparse))
        templates = np.array([own.hotelling, damped, own.weighted_signal, *others])
        templates = templates.reshape(len(templates), -1)
        # With unit gain, a candidate's weight means the same in every fold.
        gains = (templates @ own.signal.ravel())[:, None]
        return np.divide(templates, gains, out=np.zeros(templates.shape), where=gains > 0)

    scores = [
        _held_out(team, training, groups, fold, whole, templates_of(index), shrinkage)
        for index, fold in enumerate(track(folds, "Candidates"))
    ]
    return [*EVERY_PIXEL, *(one.name for one in sparse)], templates_of(len(folds)), scores


def _held_out(
    team: Team,
    training: Training,
    groups: CaseGroups,
    fold: Fold,
    whole: Moments,
    templates: Floats,
    shrinkage: float,
) -> HeldOut:
    """Score a fold about the mean of all cases. `shrinkage` scales the first one's spread."""
    mean, signal, noise = whole.mean.ravel(), whole.signal.ravel(), whole.noise.ravel()
    offsets, gains = (templates @ mean)[:, None], (templates @ signal)[:, None]
    absent = score_cases(team, training.absent[fold.held_absent], templates) - offsets
    absent_groups, present_groups = (
        groups.absent[fold.held_absent],
        groups.present[fold.held_present],
    )
    if training.present is None:
        present = absent + gains
    else:
        cases = training.present[fold.held_present]
        cases = cases[:, fold.held_objects] if cases.objects > 1 else cases
        present = score_cases(team, cases, templates) - offsets
        present_groups = np.repeat(present_groups, cases.objects)
        if training.signal is not None:
            present += absent.mean(axis=1)[:, None] + gains - present.mean(axis=1)[:, None]
    # Half of the cases have the signal's photon noise too.
    variance = np.maximum(noise + signal / 2, noise / 2)
    return HeldOut(
        *_narrowed(absent, present, shrinkage),
        (templates * variance) @ templates.T,
        absent_groups,
        present_groups,
    )


def _narrowed(absent: Floats, present: Floats, shrinkage: float) -> tuple[Floats, Floats]:
    """Scale the first candidate's spread in both classes, and keep the distance between them."""
    gain = present[0].mean() - absent[0].mean()
    absent[0] *= shrinkage
    present[0] = (present[0] - gain) * shrinkage + gain
    return absent, present


def _choose(names: Sequence[str], scores: Sequence[HeldOut]) -> tuple[Floats | None, Choice]:
    """The blend's weights, or None if the first candidate alone should be used."""
    pooled, first = HeldOut.joined(scores), np.eye(len(names))[0]
    # The blend is itself judged out of fold: each fold gets the weights that the others favour.
    rivals = []
    for fold in scores:
        weights = best_blend(HeldOut.joined([other for other in scores if other is not fold]))
        rivals.append(fold.blended(np.array([first, _shares(weights)])))
    compared, weights = HeldOut.joined(rivals), best_blend(pooled)
    lead, error = advantage(compared)
    merits = dict(zip(names, map(float, d_primes(pooled)), strict=True))
    merits["blend"] = float(d_primes(compared)[1])
    groups = len(np.unique(pooled.absent_groups))
    needed = max((1 + _CAUTIOUS_GROUPS / groups) * error, _LEAST_LEAD * abs(merits[names[0]]))
    if not (lead > needed and weights[1:].any()):
        return None, Choice("hotelling: no blend was clearly better", len(scores), merits)
    ranked = sorted(zip(_shares(weights), names, strict=True), reverse=True)
    parts = [f"{share:.0%} {name}" for share, name in ranked if share >= 0.005]
    return weights, Choice("; ".join(parts), len(scores), merits)


def _shares(weights: Floats) -> Floats:
    return weights / float(weights.sum()) if weights.any() else weights
