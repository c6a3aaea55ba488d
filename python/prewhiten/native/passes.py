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


def _term_fields(cases: Cases, mean: Mean) -> list[Any]:
    parts = [pointer(part, (cases.pixels,), out=True) for part in (mean.high, mean.low)]
    return [cases.struct[0], *parts]


class Factor:
    """The n x L matrix B with a column ``whitener * (case - mean)`` for each case of each term."""

    def __init__(self, terms: list[Cases], means: list[Mean], whitener: Floats) -> None:
        self.terms, self.means, self.whitener = terms, means, whitener
        self.pixels = terms[0].pixels
        self.columns = sum(cases.count for cases in terms)
        fields = [_term_fields(*term) for term in zip(terms, means, strict=True)]
        diagonal = pointer(whitener, (self.pixels,), out=True)
        self.struct = ffi.new("pw_factor *", [fields, len(terms), diagonal])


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
    present: tuple[Cases, Mean] | None = None,
) -> tuple[bool, float]:
    """Add BᵀB to the lower triangle of `lower`, and Bᵀ(whitener * s) to `projection`.

    With `read_variance`, first fill in the factor's means and whitener. The signal s is `signal`,
    or the mean of `present`, which is filled in, less the first term's. Return whether BᵀB was
    coarse, and about what its error is, as a fraction of its diagonal.
    """
    columns, vector = factor.columns, (factor.pixels,)
    fields = {
        "read_variance": pointer(read_variance, vector),
        "signal": pointer(signal, vector),
        "present": ffi.new("pw_term *", _term_fields(*present)) if present else ffi.NULL,
        "projection": pointer(projection, (columns,), out=True),
        "coarse": coarse,
        "gram": pointer(lower, (columns, columns), out=True),
    }
    job = ffi.new("pw_gram_job *", fields)
    cost = factor.pixels * (columns * (1 + columns / 64) + (present[0].count if present else 0))
    engine.call(lib.pw_gram, factor.struct, job, cost=cost, label="Gram matrix")
    return bool(job.coarse), job.rounding


def project(engine: Engine, factor: Factor, weights: Floats, vector: Floats) -> Floats:
    """Subtract ``B @ weights`` from `vector` in place, and return ``B.T @ vector``."""
    projection = np.zeros(factor.columns)
    engine.call(
        lib.pw_project,
        factor.struct,
        pointer(weights, (factor.columns,)),
        pointer(vector, (factor.pixels,), out=True),
        pointer(projection, (factor.columns,), out=True),
        cost=factor.pixels * factor.columns,
        label="Projecting",
    )
    return projection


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
