"""The covariance K = D + R Rᵀ, which is solved without ever being formed."""

import math
from collections.abc import Sequence
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from prewhiten import native
from prewhiten.arrays import Floats, shape_text
from prewhiten.covariance.capacitance import precise_roots
from prewhiten.covariance.cholesky import Cholesky
from prewhiten.covariance.factor import Factor, Gram
from prewhiten.errors import InputError
from prewhiten.io.sources import read_finite

__all__ = ["WORST_ERROR", "LowRankCovariance", "Solution"]

WORST_ERROR = 1e-8  # where even the exact Gram matrix stalls above this, there is no answer
# An error that a change in the signal's last digits would also cause may be larger.
_ROUNDING, _WORST_INHERENT = 1e-14, 1e-2
_WORKING_COPIES = 9  # of a run of B, at most, in a worker that multiplies blocks
_MOST_FRAME_PIXELS = 32_768  # a block of the inverse then takes 8.6 GB


class Solution(NamedTuple):
    """K⁻¹s, and how it was reached."""

    values: Floats
    gram: str  # "coarse" or "exact": the Gram matrix that gave the answer
    passes: int  # over the training cases, besides the Gram passes
    error: float  # estimated, relative
    tasks: list[int]  # that each rank did

    def record(self, method: str) -> dict[str, Any]:
        return {"method": method, "gram": self.gram, "passes": self.passes, "error": self.error}


class _Factored(NamedTuple):
    gram: Gram  # its matrix now holds the factor
    q: native.Capacitance


class LowRankCovariance:
    """K = D + R Rᵀ, with D diagonal and a column of R for each training case.

    The columns of term t are ``weights[t] * (case - mean)``. They are read from the training
    ensembles when needed, so those must not change. In whitened form K = D^½ (I + BBᵀ) D^½.
    If `gram` is of the pixels, all the weights must be equal.
    """

    def __init__(self, factor: Factor, weights: Sequence[float], gram: Gram) -> None:
        self.factor, self._term_weights = factor, weights
        self.case_shape = factor.terms[0].case_shape
        self._whitener = factor.vectors.whitener
        self._factored = self._factor(gram)

    def __repr__(self) -> str:
        return f"<LowRankCovariance: {self.factor.columns} cases of {shape_text(self.case_shape)}>"

    @cached_property
    def weights(self) -> Floats:
        """Each column's."""
        return np.repeat(self._term_weights, self.factor.counts)

    @property
    def diagonal(self) -> Floats:
        """D, shaped like a case."""
        return (self._whitener**-2).reshape(self.case_shape)

    def multiply(self, vector: ArrayLike) -> Floats:
        """K times `vector`, which is shaped like a case."""
        return self.product(self._checked_vector(vector)).reshape(self.case_shape)

    def product(self, vector: Floats) -> Floats:
        """K times a flat vector that needs no checking."""
        x, projection = vector / self._whitener, np.zeros(self.factor.columns)
        self.factor.sweep(None, x, projection)
        self.factor.sweep(-(self.weights**2) * projection, x, None)
        x /= self._whitener
        return x

    def solve(self, vector: ArrayLike) -> Floats:
        """K⁻¹ times `vector`, which is shaped like a case."""
        right = self._checked_vector(vector)
        return self.solution(right).values if right.any() else np.zeros(self.case_shape)

    def solution(self, right: Floats, projection: Floats | None = None) -> Solution:
        """Solve for a flat, nonzero `right`. Its `projection` from the Gram pass saves a pass."""
        factor, passes = self.factor, 0
        while True:
            gram, q = self._factored
            solved = native.solve(
                factor.team.engine,
                q,
                gram.rounding,
                factor.sweep,
                columns=factor.columns,
                whitener=self._whitener,
                signal=right,
                projection=projection,
            )
            passes += solved.passes
            if solved.is_converged or not gram.coarse:
                break
            self._factored = self._factor_exactly(gram)
        if solved.error > (_WORST_INHERENT if solved.misfit < _ROUNDING else WORST_ERROR):
            raise self._ill_conditioned()
        values, kind = solved.values.reshape(self.case_shape), "coarse" if gram.coarse else "exact"
        return Solution(values, kind, passes, solved.error, factor.team.tasks)

    def inverse_block(self, j: int, k: int) -> Floats:
        """The M x M block of K⁻¹ for frames j and k, of M pixels each: the paper's T(j, k).

        T(j, k) = δ(j, k) D_j⁻¹ - D_j⁻¹ R_j Q⁻¹ R_kᵀ D_k⁻¹
        """
        pixels = math.prod(self.case_shape[-2:])
        if pixels > _MOST_FRAME_PIXELS:
            raise InputError(
                f"A frame has {pixels:,} pixels, and inverse_block takes at most "
                f"{_MOST_FRAME_PIXELS:,}. Fit on a region, or use solve()."
            )
        left, right, diagonal = self._block_parts(j, k)
        block: Floats = left.T @ right
        block.reshape(-1)[:: pixels + 1] += diagonal
        return block

    def apply_inverse_block(self, j: int, k: int, frame: ArrayLike) -> Floats:
        """T(j, k) times one frame, as the paper's workers find it: T is formed, but never held."""
        name, values = read_finite(frame, "The frame")
        if values.shape != self.case_shape[-2:]:
            raise InputError(
                f"{name} is {shape_text(values.shape)}; give it the shape "
                f"{shape_text(self.case_shape[-2:])}."
            )
        left, right, diagonal = self._block_parts(j, k)
        product = native.apply_block(self.factor.team.engine, left, right, values.ravel())
        product += diagonal * values.ravel()
        return product.reshape(values.shape)

    def _block_parts(self, j: int, k: int) -> tuple[Floats, Floats, Floats]:
        """Two L x M matrices and a vector, such that T(j, k) = leftᵀ right + diag(vector)."""
        frames = self.factor.terms[0].frames
        if not all(isinstance(frame, Integral) and 0 <= frame < frames for frame in (j, k)):
            raise InputError(f"There is no block ({j}, {k}); frames run from 0 to {frames - 1}.")
        self.require_unchanged(self.factor.vectors.means)
        whitener = self._whitener.reshape(frames, -1)
        size = whitener.shape[1]
        roots = {one: self._columns(slice(one * size, (one + 1) * size)) for one in (j, k)}
        for cholesky in self.roots_of_q:
            roots = {frame: cholesky.forward(root) for frame, root in roots.items()}
        return roots[j] * -whitener[j], roots[k] * whitener[k], whitener[j] ** 2 * (j == k)

    def _factor(self, gram: Gram) -> _Factored:
        factor, weights = self.factor, self._term_weights
        counts = factor.counts if gram.is_of_cases else [factor.pixels]
        try:
            q = native.Capacitance(
                factor.team.engine,
                gram.lower,
                counts,
                weights[: len(counts)],
                centred=gram.is_of_cases,
            )
        except np.linalg.LinAlgError as error:
            if gram.coarse:
                return self._factor_exactly(gram)
            raise self._ill_conditioned() from error
        return _Factored(gram, q)

    def _factor_exactly(self, coarse: Gram) -> _Factored:
        return self._factor(self.factor.gram() if coarse.is_of_cases else self.factor.pixel_gram())

    @cached_property
    def roots_of_q(self) -> list[Cholesky]:
        """Triangular factors whose product C gives I + BᵀB = C Cᵀ."""
        factor, gram = self.factor, self._factored.gram
        if gram.coarse or not gram.is_of_cases:
            self._factored = self._factor(factor.gram())
        runs = (run for frame in range(factor.terms[0].frames) for run in self.frame_runs(frame))
        pieces = map(self._columns, runs)
        return precise_roots(factor.team.engine, self._factored.q, factor.counts, pieces)

    def frame_runs(self, frame: int) -> list[slice]:
        """A frame's pixels, in runs whose rows of B fit in memory several times over."""
        pixels = math.prod(self.case_shape[-2:])
        width = max(1, self.factor.team.room // (_WORKING_COPIES * 8 * self.factor.columns))
        starts = range(frame * pixels, (frame + 1) * pixels, width)
        return [slice(start, min(start + width, starts.stop)) for start in starts]

    def _columns(self, pixels: slice) -> Floats:
        """Those rows of B, transposed: (L, pixels)."""
        columns = self.factor.read_columns(pixels)
        columns *= self.weights[:, None]
        return columns

    def _checked_vector(self, vector: ArrayLike) -> Floats:
        name, values = read_finite(vector, "The vector")
        if values.shape not in (self.case_shape, (self.factor.pixels,)):
            raise InputError(
                f"{name} is {shape_text(values.shape)}; give it the shape of a case, "
                f"{shape_text(self.case_shape)}."
            )
        self.require_unchanged(self.factor.vectors.means)
        return values.ravel()

    def require_unchanged(self, means: Floats) -> None:
        """Check that the terms still have the `means` that they had in the fit."""
        if not np.array_equal(self.factor.moments()[0], means):
            raise InputError(
                "The training cases have changed since the fit, and the covariance reads from "
                "them. Fit again."
            )

    def _ill_conditioned(self) -> InputError:
        return InputError(
            f"The cases of {self.factor.terms[0].name} vary so much more than their noise that "
            "double precision cannot invert the covariance. Check their unit and the read noise."
        )
