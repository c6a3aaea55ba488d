"""Scoring an ensemble, some cases at a time, wherever the team runs them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from prewhiten import native
from prewhiten.arrays import Floats
from prewhiten.io.ensemble import Ensemble
from prewhiten.parallel import Job, Loader, Part, Task, Team
from prewhiten.parallel.slabs import case_runs, is_in_place, slab_part

__all__ = ["score_cases", "score_runs"]


def score_runs(
    team: Team,
    ensemble: Ensemble,
    templates: Floats,
    label: str,
    kernel: Callable[..., Floats],
    arguments: Callable[[slice], tuple[Any, ...]] = lambda _run: (),
) -> Floats:
    """Join ``kernel(engine, cases, templates, *arguments(run))`` for each run of cases."""
    if is_in_place(team, [ensemble]):
        return kernel(
            team.engine,
            ensemble.slab().cases,
            templates,
            *arguments(slice(0, ensemble.chosen.size)),
        )
    cases, runs = ensemble.flattened(), case_runs(team, ensemble)
    shared = Part(lambda _: templates, templates.nbytes, kept=True)
    tasks = [Task([slab_part([cases[run]]), shared], (kernel, *arguments(run))) for run in runs]
    scores: dict[int, Floats] = {}
    team.run(Job(label, _score, tasks, scores.__setitem__))
    return np.concatenate([scores[index] for index in range(len(runs))], axis=1)


def _score(
    engine: native.Engine, _: Floats, parts: list[Loader], kernel: Callable[..., Floats], *more: Any
) -> Floats:
    return kernel(engine, parts[0]()[0].cases, parts[1](), *more)


def score_cases(team: Team, ensemble: Ensemble, templates: Floats) -> Floats:
    """Each flat template's score for each case, as (templates, cases)."""
    scores = score_runs(team, ensemble, templates, "Scoring", native.score)
    ensemble.require_finite(scores)
    return scores
