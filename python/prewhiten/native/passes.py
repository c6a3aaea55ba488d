"""The library's passes over the data, on NumPy arrays. prewhiten.h defines each."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from prewhiten.arrays import Floats
from prewhiten.native.cases import Cases
from prewhiten.native.engine import Engine
from prewhiten.native.library import ffi, lib, pointer

__all__ = [
    "Factor",
    "Mean",
    "add_gram",
    "apply_block",
    "moments",
    "project",
    "score",
    "score_poisson",
]


@dataclass(frozen=True, eq=False)
class Mean:
    """The mean of each pixel as ``high + low``, so that two bright means subtract exactly."""

    high: Floats
    low: Floats

    @classmethod
    def empty(cls, pixels: int) -> Self:
        return cls(np.empty(pixels), np.empty(pixels))

    def __sub__(self, other: Self) -> Floats:
        with np.errstate(invalid="ignore"):  # callers look for values that are not finite
            difference = self.high - other.high  # exact where the two are close
            difference += self.low
            difference -= other.low
        return difference


class Factor:
    """The n x L matrix B with a column ``whitener * (case - mean)`` for each case of each term."""

    def __init__(self, terms: list[Cases], means: Floats, whitener: Floats) -> None:
        self._terms, self.pixels, self.columns = terms, terms[0].pixels, 0
        self._pointers = [pointer(whitener, (self.pixels,), out=True)]
        fields = []
        for term, cases in enumerate(terms):
            self.columns += cases.count
            self._pointers.append(pointer(means[term], (self.pixels,), out=True))
            fields.append([cases.struct[0], self._pointers[-1]])
        self.struct = ffi.new("pw_factor *", [fields, len(terms), self._pointers[0]])


def moments(engine: Engine, cases: Cases, scatter: Floats | None = None) -> Mean:
    """Return each pixel's mean. `scatter` receives the sum of squares about it."""
    mean = Mean.empty(cases.pixels)
    outputs = [pointer(out, (cases.pixels,), out=True) for out in (mean.high, mean.low, scatter)]
    cost = cases.count * cases.pixels
    engine.call(lib.pw_moments, cases.struct, *outputs, cost=cost, label="Averaging")
    return mean


def add_gram(
    engine: Engine,
    factor: Factor,
    lower: Floats,
    projection: Floats,
    *,
    coarse: bool = False,
    read_variance: Floats | None = None,
    signal: Floats | None = None,
    present: Cases | None = None,
) -> tuple[bool, float]:
    """Add BᵀB to the lower triangle of `lower`, and Bᵀ(whitener * signal) to `projection`.

    With `read_variance`, first fill in the factor's means and whitener; and with `present` too,
    fill in `signal`, as their mean less the first term's. Return whether BᵀB was coarse, and about
    what its error is, as a fraction of its diagonal.
    """
    columns, vector = factor.columns, (factor.pixels,)
    fields = [
        pointer(read_variance, vector),
        present.struct if present else ffi.NULL,
        pointer(signal, vector, out=present is not None),
        pointer(projection, (columns,), out=True),
        coarse,
        0,
        pointer(lower, (columns, columns), out=True),
    ]
    job = ffi.new("pw_gram_job *", fields)
    cost = factor.pixels * (columns * (1 + columns / 64) + (present.count if present else 0))
    engine.call(lib.pw_gram, factor.struct, job, cost=cost, label="Gram matrix")
    return bool(job.coarse), job.rounding


def project(
    engine: Engine,
    factor: Factor,
    weights: Floats | None,
    vector: Floats,
    projection: Floats | None,
) -> None:
    """Subtract ``B @ weights`` from `vector`, and then add ``B.T @ vector`` to `projection`."""
    engine.call(
        lib.pw_project,
        factor.struct,
        pointer(weights, (factor.columns,)),
        pointer(vector, (factor.pixels,), out=True),
        pointer(projection, (factor.columns,), out=True),
        cost=factor.pixels * factor.columns,
        label="Projecting",
    )


def apply_block(engine: Engine, left: Floats, right: Floats, vector: Floats) -> Floats:
    """Return ``(left.T @ right) @ vector``, forming the block in that order, tile by tile."""
    rows = [np.ascontiguousarray(side.T) for side in (left, right)]
    sides = [Cases(side[:, None, None], np.arange(len(side))) for side in rows]
    result = np.zeros(sides[0].count)
    engine.call(
        lib.pw_apply_block,
        *(side.struct for side in sides),
        pointer(vector, (sides[1].count,)),
        pointer(result, result.shape, out=True),
        cost=left.size * sides[1].count / 32,
        label="Block",
    )
    return result


def _template_arguments(templates: Floats, cases: Cases) -> tuple[Any, ...]:
    return cases.struct, pointer(templates, (len(templates), cases.pixels)), len(templates)


def score(engine: Engine, cases: Cases, templates: Floats) -> Floats:
    """Return the scores (templates, cases) for `templates` of shape (templates, n)."""
    scores = np.empty((len(templates), cases.count))
    engine.call(
        lib.pw_score,
        *_template_arguments(templates, cases),
        pointer(scores, scores.shape, out=True),
        cost=scores.size * cases.pixels,
        label="Scoring",
    )
    return scores


def score_poisson(
    engine: Engine,
    cases: Cases,
    templates: Floats,
    trials: NDArray[np.integer[Any]],
    seed: int,
    before: int = 0,
) -> Floats:
    """Draw case l trials[l] times, after `before` trials of other cases: (templates, trials)."""
    first_trial = np.cumsum([before, *trials], dtype=np.int64)
    scores = np.empty((int(first_trial[-1]) - before, len(templates)))
    engine.call(
        lib.pw_score_poisson,
        *_template_arguments(templates, cases),
        pointer(first_trial, (cases.count + 1,), "int64_t"),
        seed,
        pointer(scores, scores.shape, out=True),
        cost=4 * len(scores) * cases.pixels,
        label="Noise trials",
    )
    return np.ascontiguousarray(scores.T)
