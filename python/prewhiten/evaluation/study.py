"""evaluate: from two classes of cases to held-out figures."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice, product
from typing import Any, NamedTuple

import numpy as np

from prewhiten import __version__
from prewhiten.arrays import Floats, Indices
from prewhiten.errors import whole_number
from prewhiten.evaluation.datasets import Dataset, Pair, read_datasets
from prewhiten.evaluation.holdout import Classes, GroupSource, Holdout
from prewhiten.evaluation.ideal import ideally_trained
from prewhiten.evaluation.localisation import checked_radius, require_room, search
from prewhiten.evaluation.results import Evaluation, RegionComparison, Result
from prewhiten.evaluation.trials import noisy_scores, read_noise_root, trials_per_case
from prewhiten.io.atomic import input_paths
from prewhiten.io.region import RegionLike
from prewhiten.io.sources import Source
from prewhiten.observers import (
    Method,
    Observer,
    Request,
    Training,
    fit_observer,
    require_noise_model,
)
from prewhiten.observers.scoring import score_cases
from prewhiten.parallel import Communicator, Team, single_threaded_blas, with_team
from prewhiten.parallel.slabs import case_bytes, pixel_run_bytes, settle
from prewhiten.stats import cautions, compare, roc
from prewhiten.stats.operating_point import checked_false_alarm

__all__ = ["evaluate"]

MOST_TRIALS = 10_000_000
_VECTORS_KEPT = 4  # for each observer: its template twice, its mean and its whitener
_BYTES_A_TRIAL = 200  # both classes' scores, labels, ranks and curve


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
    test: Pair | None = None,
    versus: Pair | None = None,
    groups: GroupSource | None = None,
    train_fraction: float = 0.5,
    false_alarm: float = 0.01,
    localize: float | None = None,
    trials: int = 10_000,
    seed: int = 0,
    method: str = "factored",
    threads: int | None = None,
    memory: int | str | None = None,
    comm: Communicator | None = None,
    shared_files: bool = False,
) -> Evaluation:
    """Fit observers, and measure how well they detect in cases that they have not seen.

    The parameters are those of `fit`, where `observer` and `roi` may be lists, and:

    Parameters
    ----------
    test : (absent, present), optional
        Cases to test on. By default the last part of the cases is held out.
    versus : (absent, present), optional
        Another reconstruction of the same cases. Each observer is fitted on both, with one split,
        and a paired test compares them.
    groups : labels or a path, optional
        Cases with one label stay on one side of the split, and count once in an interval. Give a
        label for each pair, or for each case, absent first; with `test`, for the test cases. By
        default, classes of equal length are paired by index.
    train_fraction : float
        The share of the groups to train on, when there is no `test`.
    false_alarm : float
        The rate at which to give the threshold and the detection rate.
    localize : float, optional
        Also slide each region's template over the whole test images, and give the localisation
        ROC. A signal is found if the best place is within this many pixels of the region's own.
        It needs `roi` and `measured`.
    trials : int
        Noisy draws of each class, for noiseless cases. Each test case gets at least one.
    seed : int
        With the input, decides the draws.
    """

    def program(team: Team) -> Evaluation:
        require_noise_model(read_noise, measured)
        plan = _Plan.checked(observer, method, false_alarm, trials, seed, measured=bool(measured))
        radius = checked_radius(localize, measured=bool(measured))
        datasets = read_datasets(
            (absent, present),
            test,
            versus,
            frames=frames,
            groups=groups,
            train_fraction=train_fraction,
        )
        holdout = datasets[0].holdout
        models = {
            model.absent.region: model
            for model in (
                Training.of(*holdout.training, signal=signal, read_noise=read_noise, roi=region)
                for region in _listed(roi)
            )
        }
        if radius is not None:
            for region in models:
                require_room(region)
        read = [ensemble for one in datasets for ensemble in one.read]
        own_bytes = plan.bytes_for(team, [*models.values()] * len(datasets))
        part_bytes = max(
            case_bytes(read), *(pixel_run_bytes(one.holdout.training) for one in datasets)
        )
        settled = iter(settle(team, read, own_bytes, part_bytes))
        datasets = [one.settled([*islice(settled, len(one.read))]) for one in datasets]
        described = {
            "read": [one.summary for one in read],
            "training_cases": [one.chosen.size for one in holdout.training],
            "test_cases": [one.chosen.size for one in holdout.test],
            "grouping": _grouping(Classes(*read[-2:]), groups),
            "measured": bool(measured),
            "seed": None if measured else plan.seed,
            "backend": team.engine.backend,
            "version": __version__,
        }
        if radius is not None:
            described["localize"] = radius
        evaluation = _run(team, plan, datasets, [*models.values()], radius, described)
        inputs = input_paths(
            absent, present, *(test or ()), *(versus or ()), signal, read_noise, groups
        )
        for result in evaluation.results:
            result.fitted.inputs = inputs
        return evaluation

    return with_team(program, comm, threads=threads, memory=memory, shared_files=shared_files)


class _Plan(NamedTuple):
    requests: list[Request]
    false_alarm: float
    trials: int
    seed: int

    @classmethod
    def checked(
        cls,
        observer: Any,
        method: str,
        false_alarm: float,
        trials: int,
        seed: int,
        *,
        measured: bool,
    ) -> _Plan:
        asked = [
            Request.parse(one, Method.of(method), measured=measured) for one in _listed(observer)
        ]
        trials = 1 if measured else whole_number("trials", trials, 1, MOST_TRIALS)
        distinct = [*{one.label: one for one in asked}.values()]
        return cls(
            distinct, checked_false_alarm(false_alarm), trials, whole_number("seed", seed, 0)
        )

    def bytes_for(self, team: Team, trainings: list[Training]) -> int:
        """The largest fit, with what every observer keeps of its own and of its scores."""
        kept = len(self.requests) * sum(
            8 * (_VECTORS_KEPT * one.absent.pixels + len(one.absent) ** 2)
            + _BYTES_A_TRIAL * self.trials
            for one in trainings
        )
        return kept + max(one.own_bytes(team, each) for one in self.requests for each in trainings)


def _run(
    team: Team,
    plan: _Plan,
    datasets: list[Dataset],
    models: list[Training],
    radius: float | None,
    described: dict[str, Any],
) -> Evaluation:
    for model, dataset in product(models, datasets):
        dataset.holdout.require_unseen(team, model.absent.region)
    holdout = datasets[0].holdout
    draws = [trials_per_case(one.chosen.size, plan.trials) for one in holdout.test]
    labels = _score_labels(holdout, draws)
    results, comparisons, notes = [], [], []
    for model in models:
        where, rows = str(model.absent.region) if model.absent.region else None, []
        for dataset in datasets:
            training = dataset.training(model)
            observers = [fit_observer(team, request, training) for request in plan.requests]
            scores = _held_out_scores(
                team, observers, training, dataset.holdout.test, draws, plan.seed
            )
            row = []
            for request, fitted, classes in zip(plan.requests, observers, scores, strict=True):
                ideal, reason = ideally_trained(team, request, training, dataset.holdout)
                if reason:
                    notes.append(f"{request.label} has no ideally trained figure: {reason}.")
                figures = vars(roc(*classes, false_alarm=plan.false_alarm, **labels))
                row.append(
                    Result(
                        **figures,
                        observer=fitted.name,
                        roi=where,
                        fitted=fitted,
                        absent_scores=classes[0],
                        present_scores=classes[1],
                        dataset=dataset.name,
                        ideally_trained=ideal,
                    )
                )
            if radius is not None:
                row, decoys = _with_lroc(row, dataset.holdout, radius, labels)
                notes += decoys
            rows.append(row)
            results += row
        # Observers are compared on one dataset, and datasets under one observer.
        for rivals in (*rows, *zip(*rows, strict=True)):
            named = {one.name: (one.absent_scores, one.present_scores) for one in rivals}
            found = compare(named, **labels) if len(named) > 1 else []
            comparisons += [RegionComparison(**vars(one), roi=where) for one in found]
    if models[0].signal is not None and any(one.auc_interval[1] < 0.5 for one in results):
        notes.append(
            "An AUC is clearly below 0.5. Check the given signal's place and sign: a dark one is "
            "negative."
        )
    described["cautions"] = [*cautions(results[0]), *dict.fromkeys(notes)]
    images = datasets[0].image(), datasets[0].difference()
    return Evaluation(results, comparisons, labels["groups"], labels["objects"], described, *images)


def _with_lroc(
    results: list[Result], holdout: Holdout, radius: float, labels: dict[str, Any]
) -> tuple[list[Result], list[str]]:
    """One region's results with their LROC, and any cautions about it."""
    region = results[0].fitted.region
    assert region is not None
    searches = search([one.fitted for one in results], region, holdout, radius, labels)
    pairs = [*zip(results, searches, strict=True)]
    notes = [
        f"{one.label} often peaks near row {found.decoy[0]}, column {found.decoy[1]}. If another "
        "signal lies there, finding it counts as a miss; crop the images to one signal."
        for one, found in pairs
        if found.decoy
    ]
    return [replace(one, lroc=found.figures) for one, found in pairs], notes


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
    team: Team,
    observers: list[Observer],
    training: Training,
    test: Classes,
    draws: list[Indices],
    seed: int,
) -> list[tuple[Floats, Floats]]:
    """Each observer's scores for the absent and the present test cases."""
    templates = np.stack([observer.template.ravel() for observer in observers])
    classes = [ensemble.within(training.absent.region) for ensemble in test]
    if training.read_noise is None:
        scores = [score_cases(team, ensemble, templates) for ensemble in classes]
    else:
        with single_threaded_blas():
            root, seeds = (
                read_noise_root(observers, training),
                np.random.SeedSequence(seed).spawn(2),
            )
            scores = [
                noisy_scores(team, ensemble, templates, root, trials, class_seed)
                for ensemble, trials, class_seed in zip(classes, draws, seeds, strict=True)
            ]
    return [*zip(*scores, strict=True)]
