"""The paper's schedule: frame j of the template is the sum over k of T(j, k) s_k.

It forms every entry of K⁻¹, in 2n²L operations where the factored solve takes nL².
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from prewhiten import native
from prewhiten.arrays import Floats
from prewhiten.covariance.checkpoint import Checkpoint
from prewhiten.covariance.cholesky import Cholesky
from prewhiten.covariance.factor import whitened_columns
from prewhiten.covariance.low_rank import LowRankCovariance, Solution
from prewhiten.parallel import Job, Loader, Part, Task
from prewhiten.parallel.slabs import slab_part

__all__ = ["solve_by_blocks"]

_NEGLIGIBLE_ERROR = 3e-11


def solve_by_blocks(
    covariance: LowRankCovariance, s: Floats, read_variance: Floats | None, folder: Path | None
) -> Solution:
    """Solve for the flat signal `s`. Finished frames are kept in `folder`, and taken from it.

    `read_variance`, None for measured images, only tells one fit's frames from another's.
    """
    factor = covariance.factor
    frames = factor.terms[0].frames
    template = np.empty((frames, factor.pixels // frames))
    checkpoint = Checkpoint(folder, _inputs(covariance, s, read_variance)) if folder else None
    missing = []
    for frame, values in enumerate(template):
        saved = checkpoint.load(frame) if checkpoint else None
        if saved is None or saved.shape != values.shape:
            missing.append(frame)
        else:
            values[...] = saved

    def collect(index: int, values: Floats) -> None:
        template[missing[index]] = values
        if checkpoint:
            checkpoint.save(missing[index], values)

    parts = _parts(covariance, s)
    tasks = [Task(parts, (frame, frames)) for frame in missing]
    factor.team.run(Job("Frames", _sum_blocks, tasks, collect))
    dealt = factor.team.tasks
    return _checked(covariance, s, template.ravel())._replace(tasks=dealt)


def _inputs(
    covariance: LowRankCovariance, s: Floats, read_variance: Floats | None
) -> Iterator[Floats]:
    """Everything that the template depends on, and nothing whose rounding varies between runs."""
    factor = covariance.factor
    yield np.array([*factor.counts, *covariance.case_shape, read_variance is None], float)
    yield from (s,) if read_variance is None else (s, read_variance)
    for term in factor.terms:
        yield from map(term.read, term.chunks())


def _parts(covariance: LowRankCovariance, s: Floats) -> list[Part]:
    """What every task needs: the factors of Q, and then each run of each frame."""
    factor = covariance.factor
    roots = (covariance.roots_of_q, covariance.weights)
    parts = [Part(lambda _: roots, 2 * 8 * factor.columns**2, kept=True)]
    for frame in range(factor.terms[0].frames):
        for run in covariance.frame_runs(frame):
            slabs = slab_part(factor.terms, run)
            load = partial(_with_vectors, slabs, (factor.vectors.of(run), s[run]))
            parts.append(replace(slabs, load=load, kept=True))
    return parts


def _with_vectors(slabs: Part, vectors: tuple[Any, ...], engine: native.Engine) -> tuple[Any, ...]:
    return slabs.load(engine), *vectors


def _sum_blocks(
    engine: native.Engine, _: Floats, parts: list[Loader], frame: int, frames: int
) -> Floats:
    """In whitened form, T(j, k) s_k = δ(j, k) s_k - (B_j Q⁻¹ B_kᵀ) s_k."""
    (roots, weights), runs = parts[0](), parts[1:]
    runs_a_frame = len(runs) // frames
    pieces = []
    for own in runs[frame * runs_a_frame : (frame + 1) * runs_a_frame]:
        slabs, vectors, s = own()
        left = _solve(roots, whitened_columns(slabs, vectors), weights)
        x = s * vectors.whitener
        for other in runs:
            slabs, others, s = other()
            x -= native.apply_block(
                engine, left, whitened_columns(slabs, others), s * others.whitener
            )
        pieces.append(x * vectors.whitener)
    return np.concatenate(pieces)


def _solve(roots: list[Cholesky], columns: Floats, weights: Floats) -> Floats:
    """W Q⁻¹ W columns, where the diagonal W turns the plain columns into B's."""
    columns *= weights[:, None]
    for root in roots:
        columns = root.forward(columns)
    for root in reversed(roots):
        columns = root.backward(columns)
    columns *= weights[:, None]
    return np.asfortranarray(columns)  # as the block kernel reads it


def _checked(covariance: LowRankCovariance, s: Floats, template: Floats) -> Solution:
    """Measure the error by one residual, and correct it if s - B y has cancelled too far."""
    residual = s - covariance.product(template)
    correction = covariance.solution(residual).values.ravel() if residual.any() else residual
    error = math.sqrt((correction @ correction) / (template @ template))
    if error > _NEGLIGIBLE_ERROR:
        template += correction
    return Solution(template.reshape(covariance.case_shape), "exact", 0, error, [])
