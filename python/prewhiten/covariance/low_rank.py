"""The covariance K = D + R Rᵀ, which is solved without ever being formed."""

import math
from collections.abc import Sequence
from functools import cached_property
from numbers import Integral
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from prewhiten import native
from prewhiten.arrays import Floats, shape_text
from prewhiten.covariance.capacitance import Capacitance
from prewhiten.covariance.cholesky import Cholesky
from prewhiten.covariance.iteration import TOLERANCE, Iterate, iterate
from prewhiten.errors import InputError
from prewhiten.io.ensemble import Ensemble
from prewhiten.io.sources import read_finite
from prewhiten.parallel import single_threaded_blas

__all__ = ["LowRankCovariance", "Solution"]

_WORST_ERROR = 1e-8  # where even the exact Gram matrix stalls above this, there is no answer
_WELL_CONDITIONED = 1e4  # up to here, one Cholesky factor of Q gives blocks good to 1e-12
_MOST_FRAME_PIXELS = 32_768  # a block of the inverse then takes 8.6 GB


class Solution(NamedTuple):
    """K⁻¹s, and how it was reached."""

    values: Floats
    gram: str  # "coarse" or "exact": the Gram matrix that gave the answer
    passes: int  # over the training cases, besides the Gram passes
    error: float  # estimated, relative


class LowRankCovariance:
    """K = D + R Rᵀ, with D diagonal and a column of R for each training case.

    The columns of term t are ``weights[t] * (case - mean)``. They are read from the training
    ensembles when needed, so those must not change. In whitened form K = D^½ (I + BBᵀ) D^½.
    """

    def __init__(
        self,
        engine: native.Engine,
        terms: Sequence[Ensemble],
        factor: native.Factor,
        weights: Sequence[float],
        gram: native.Gram,
    ) -> None:
        self._engine, self._terms, self._factor, self._weights = engine, terms, factor, weights
        self.case_shape = terms[0].case_shape
        self._q = self._factored(gram)

    def __repr__(self) -> str:
        return f"<LowRankCovariance: {self._factor.columns} cases of {shape_text(self.case_shape)}>"

    @property
    def diagonal(self) -> Floats:
        """D, shaped like a case."""
        return (self._factor.whitener**-2).reshape(self.case_shape)

    def multiply(self, vector: ArrayLike) -> Floats:
        """K times `vector`, which is shaped like a case."""
        x = self._checked_vector(vector) / self._factor.whitener
        self._project(-self._project(np.zeros(self._factor.columns), x), x)
        return (x / self._factor.whitener).reshape(self.case_shape)

    def solve(self, vector: ArrayLike) -> Floats:
        """K⁻¹ times `vector`, which is shaped like a case."""
        right = self._checked_vector(vector)
        return self.solution(right).values if right.any() else np.zeros(self.case_shape)

    def solution(self, right: Floats, projection: Floats | None = None) -> Solution:
        """Solve for a flat, nonzero `right`. Its `projection` from the Gram pass saves a pass."""
        whitener = self._factor.whitener
        s = right * whitener
        unit = 2.0 ** math.frexp(max(s.max(), -s.min()))[1]  # keeps squares in range
        s /= unit
        with single_threaded_blas():
            if projection is None:
                projection = self._project(np.zeros(self._factor.columns), s)
            else:
                projection = projection * self._q.column_weights / unit
            q, passes = self._q, 0
            result = self._iterate(q, s, projection)
            if result.error > TOLERANCE and q.coarse:
                q, passes = self._exact_q(), result.passes
                result = self._iterate(q, s, projection)
        if result.error > _WORST_ERROR:
            raise self._ill_conditioned()
        values = np.multiply(result.x, whitener, out=s).reshape(self.case_shape)
        values *= unit
        gram = "coarse" if q.coarse else "exact"
        return Solution(values, gram, passes + result.passes, result.error)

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
        product = native.apply_block(self._engine, left, right, values.ravel())
        product += diagonal * values.ravel()
        return product.reshape(values.shape)

    def _block_parts(self, j: int, k: int) -> tuple[Floats, Floats, Floats]:
        """Two L x M matrices and a vector, such that T(j, k) = leftᵀ right + diag(vector)."""
        frames = self._terms[0].frames
        if not all(isinstance(frame, Integral) and 0 <= frame < frames for frame in (j, k)):
            raise InputError(f"There is no block ({j}, {k}); frames run from 0 to {frames - 1}.")
        self._require_unchanged()
        whitener = self._factor.whitener.reshape(frames, -1)
        roots = {frame: self._whitened_frame(frame) for frame in (j, k)}
        for cholesky in self._roots_of_q:
            roots = {frame: cholesky.forward(root) for frame, root in roots.items()}
        return roots[j] * -whitener[j], roots[k] * whitener[k], whitener[j] ** 2 * (j == k)

    def _project(self, coefficients: Floats, vector: Floats) -> Floats:
        weights = self._q.column_weights
        projection = native.project(self._engine, self._factor, weights * coefficients, vector)
        projection *= weights
        return projection

    def _iterate(self, q: Capacitance, s: Floats, projection: Floats) -> Iterate:
        # At worst, all the error of x falls where D is least, and weighs most in the template
        # D^-½ x. The floor keeps one nearly noiseless pixel from asking for the impossible.
        whitener = self._factor.whitener
        greatest = float(whitener.max())

        def size(x: Floats) -> float:
            template = math.sqrt(np.einsum("i,i,i,i", whitener, x, whitener, x)) / greatest
            return max(template, 0.01 * math.sqrt(x @ x), math.ulp(0))

        return iterate(self._project, size, q, s, q.solve(q.centred(projection)))

    def _factored(self, gram: native.Gram) -> Capacitance:
        if not np.isfinite(gram.lower.diagonal()).all():
            raise self._ill_conditioned()
        try:
            with single_threaded_blas():
                counts = [term.chosen.size for term in self._terms]
                return Capacitance(gram, counts, self._weights, self._engine.threads)
        except np.linalg.LinAlgError as error:
            if not gram.coarse:
                raise self._ill_conditioned() from error
        return self._factored(native.gram(self._engine, self._factor))

    def _exact_q(self) -> Capacitance:
        if self._q.coarse:
            self._q = self._factored(native.gram(self._engine, self._factor))
        return self._q

    @cached_property
    def _roots_of_q(self) -> list[Cholesky]:
        """Triangular factors whose product C gives Q = C Cᵀ.

        Forming Q squares B's condition number. Where that costs digits, a second factor restores
        them: it comes from the Gram matrix of columns that the first has made nearly orthonormal.
        """
        q = self._exact_q()
        if q.largest_eigenvalue < _WELL_CONDITIONED:
            return [q.cholesky]
        # Q = S Sᵀ + BᵀB, where S is the identity but for the lifted constant vectors.
        root = np.eye(self._factor.columns)
        for term, lift in zip(q.terms, q.lifts, strict=True):
            root[term, term] += (math.sqrt(1 + lift) - 1) / (term.stop - term.start)
        root = q.cholesky.forward(root)
        remainder = root @ root.T
        for frame in range(self._terms[0].frames):
            root = q.cholesky.forward(self._whitened_frame(frame))
            remainder += root @ root.T
        return [q.cholesky, Cholesky(remainder)]

    def _whitened_frame(self, frame: int) -> Floats:
        """One frame's rows of B, transposed: (L, M)."""
        frames = self._terms[0].frames
        centred = [
            term.read(slice(None), slice(frame, frame + 1)).reshape(term.chosen.size, -1)
            - mean.high.reshape(frames, -1)[frame]
            for term, mean in zip(self._terms, self._factor.means, strict=True)
        ]
        whitener = self._factor.whitener.reshape(frames, -1)[frame]
        rows: Floats = np.concatenate(centred) * np.outer(self._q.column_weights, whitener)
        return rows

    def _checked_vector(self, vector: ArrayLike) -> Floats:
        name, values = read_finite(vector, "The vector")
        if values.shape not in (self.case_shape, (self._factor.pixels,)):
            raise InputError(
                f"{name} is {shape_text(values.shape)}; give it the shape of a case, "
                f"{shape_text(self.case_shape)}."
            )
        self._require_unchanged()
        return values.ravel()

    def _require_unchanged(self) -> None:
        for term, mean in zip(self._terms, self._factor.means, strict=True):
            if not np.array_equal(native.moments(self._engine, term.cases).high, mean.high):
                raise InputError(
                    f"{term.name} has changed since the fit, and the covariance reads from it. "
                    "Fit again."
                )

    def _ill_conditioned(self) -> InputError:
        return InputError(
            f"The cases of {self._terms[0].name} vary so much more than their noise that double "
            "precision cannot invert the covariance. Check their unit and the read noise."
        )
