"""evaluate: from two classes of cases to held-out figures."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from prewhiten import __version__, native
from prewhiten.arrays import Floats, Indices
from prewhiten.errors import InputError
from prewhiten.evaluation.holdout import Classes, GroupSource, Holdout
from prewhiten.evaluation.results import Evaluation, RegionComparison, Result
from prewhiten.evaluation.trials import noisy_scores, read_noise_root, trials_per_case
from prewhiten.io.region import RegionLike
from prewhiten.io.sources import Source
from prewhiten.observers import (
    Observer,
    Training,
    fit_observer,
    read_classes,
    require_noise_model,
    require_observer,
)
from prewhiten.parallel import single_threaded_blas, thread_count
from prewhiten.stats import compare, roc
from prewhiten.stats.operating_point import checked_false_alarm

__all__ = ["evaluate"]

MOST_TRIALS = 10_000_000


def evaluate(
    absent: Source,
    present: Source,
    *,
    signal: Source | None = None,
    read_noise: Source | None = None,
    measured: bool = False,
    observer: str | Sequence[str] | None = None,
    roi: RegionLike | list[RegionLike] | None = None,
    frames: int | None = None,
    test: tuple[Source, Source] | None = None,
    groups: GroupSource | None = None,
    train_fraction: float = 0.5,
    false_alarm: float = 0.01,
    trials: int = 10_000,
    seed: int = 0,
    threads: int | None = None,
) -> Evaluation:
    """Fit observers, and measure how well they detect in cases that they have not seen.

    The parameters are those of `fit`, where `observer` and `roi` may be lists, and:

    Parameters
    ----------
    test : (absent, present), optional
        Cases to test on. By default the last part of the cases is held out.
    groups : labels or a path, optional
        Cases with one label stay on one side of the split, and count once in an interval. Give a
        label for each pair, or for each case, absent first; with `test`, for the test cases. By
        default, classes of equal length are paired by index.
    train_fraction : float
        The share of the groups to train on, when there is no `test`.
    false_alarm : float
        The rate at which to give the threshold and the detection rate.
    trials : int
        Noisy draws of each class, for noiseless cases. Each test case gets at least one.
    seed : int
        With the input, decides the draws.
    """
    require_noise_model(read_noise, measured)
    names = list(dict.fromkeys(map(require_observer, _listed(observer))))
    false_alarm = checked_false_alarm(false_alarm)
    if not (isinstance(trials, Integral) and 1 <= trials <= MOST_TRIALS):
        raise InputError(f"trials is {trials!r}; give a whole number from 1 to {MOST_TRIALS:,}.")
    if not (isinstance(seed, Integral) and seed >= 0):
        raise InputError(f"seed is {seed!r}; give a whole number, 0 or more.")
    engine = native.Engine.choose(thread_count(threads))

    cases = Classes(*read_classes(absent, present, frames))
    if test is None:
        holdout = Holdout.split(cases, groups, train_fraction)
    elif isinstance(test, tuple | list) and len(test) == 2:
        holdout = Holdout.given(cases, Classes(*read_classes(*test, frames, "test ")), groups)
    else:
        raise InputError("Give test as a pair: (absent, present).")
    trainings = {
        training.absent.region: training
        for training in (
            Training.of(*holdout.training, signal=signal, read_noise=read_noise, roi=region)
            for region in _listed(roi)
        )
    }
    for region in trainings:
        holdout.require_unseen(engine, region)

    draws = [trials_per_case(one.chosen.size, 1 if measured else trials) for one in holdout.test]
    labels = _score_labels(holdout, draws)
    results, comparisons = [], []
    for region, training in trainings.items():
        observers = [fit_observer(engine, name, training) for name in names]
        scores = _held_out_scores(engine, observers, training, holdout.test, draws, int(seed))
        where = str(region) if region else None
        results += [
            Result(
                **vars(roc(*scores[fitted.name], false_alarm=false_alarm, **labels)),
                observer=fitted.name,
                roi=where,
                fitted=fitted,
                absent_scores=scores[fitted.name][0],
                present_scores=scores[fitted.name][1],
            )
            for fitted in observers
        ]
        comparisons += [RegionComparison(**vars(c), roi=where) for c in compare(scores, **labels)]

    method = {
        "read": [one.summary for one in (cases if test is None else (*cases, *holdout.test))],
        "training_cases": [one.chosen.size for one in holdout.training],
        "test_cases": [one.chosen.size for one in holdout.test],
        "grouping": _grouping(holdout.test if test else cases, groups),
        "measured": bool(measured),
        "seed": None if measured else int(seed),
        "backend": engine.backend,
        "version": __version__,
    }
    return Evaluation(results, comparisons, labels["groups"], labels["objects"], method)


def _listed(option: Any) -> list[Any]:
    """One value or several, as a list. A pair of slices is one region."""
    several = isinstance(option, list | tuple) and not any(isinstance(o, slice) for o in option)
    return (list(option) or [None]) if several else [option]


def _grouping(cases: Classes, groups: GroupSource | None) -> str:
    if groups is not None:
        return "given"
    return "paired" if len(cases.absent) == len(cases.present) else "independent"


def _score_labels(holdout: Holdout, draws: list[Indices]) -> dict[str, Any]:
    """The group and the object behind each score, as keywords for `roc`."""
    present = holdout.test.present
    objects = np.tile(np.arange(present.objects), len(present))
    return {
        "groups": (
            holdout.groups.absent.repeat(draws[0]),
            holdout.groups.present.repeat(present.objects).repeat(draws[1]),
        ),
        "objects": objects.repeat(draws[1]) if present.objects > 1 else None,
    }


def _held_out_scores(
    engine: native.Engine,
    observers: list[Observer],
    training: Training,
    test: Classes,
    draws: list[Indices],
    seed: int,
) -> dict[str, tuple[Floats, Floats]]:
    """Each observer's scores for the absent and the present test cases."""
    templates = np.stack([observer.template.ravel() for observer in observers])
    classes = [ensemble.within(training.absent.region) for ensemble in test]
    if training.read_noise is None:
        scores = [ensemble.scores(engine, templates) for ensemble in classes]
    else:
        with single_threaded_blas():
            root, seeds = (
                read_noise_root(observers, training),
                np.random.SeedSequence(seed).spawn(2),
            )
            scores = [
                noisy_scores(engine, ensemble, templates, root, trials, class_seed)
                for ensemble, trials, class_seed in zip(classes, draws, seeds, strict=True)
            ]
    return {one.name: (scores[0][k], scores[1][k]) for k, one in enumerate(observers)}
