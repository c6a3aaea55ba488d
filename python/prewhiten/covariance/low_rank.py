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
from prewhiten.covariance.factor import Factor, Gram
from prewhiten.covariance.iteration import TOLERANCE, Iterate, iterate
from prewhiten.errors import InputError
from prewhiten.io.sources import read_finite
from prewhiten.parallel import single_threaded_blas

__all__ = ["LowRankCovariance", "Solution"]

_WORST_ERROR = 1e-8  # where even the exact Gram matrix stalls above this, there is no answer
_WELL_CONDITIONED = 1e4  # up to here, one Cholesky factor of Q gives blocks good to 1e-12
_WORKING_COPIES = 9  # of a run of B, at most, in a worker that multiplies blocks
_MOST_FRAME_PIXELS = 32_768  # a block of the inverse then takes 8.6 GB


class Solution(NamedTuple):
    """K⁻¹s, and how it was reached."""

    values: Floats
    gram: str  # "coarse" or "exact": the Gram matrix that gave the answer
    passes: int  # over the training cases, besides the Gram passes
    error: float  # estimated, relative
    tasks: list[int]  # that each rank did


class LowRankCovariance:
    """K = D + R Rᵀ, with D diagonal and a column of R for each training case.

    The columns of term t are ``weights[t] * (case - mean)``. They are read from the training
    ensembles when needed, so those must not change. In whitened form K = D^½ (I + BBᵀ) D^½.
    """

    def __init__(self, factor: Factor, weights: Sequence[float], gram: Gram) -> None:
        self.factor, self._term_weights = factor, weights
        self.case_shape = factor.terms[0].case_shape
        self._whitener = factor.vectors.whitener
        self._q = self._factored(gram)
        self.weights = self._q.column_weights

    def __repr__(self) -> str:
        return f"<LowRankCovariance: {self.factor.columns} cases of {shape_text(self.case_shape)}>"

    @property
    def diagonal(self) -> Floats:
        """D, shaped like a case."""
        return (self._whitener**-2).reshape(self.case_shape)

    def multiply(self, vector: ArrayLike) -> Floats:
        """K times `vector`, which is shaped like a case."""
        return self.product(self._checked_vector(vector)).reshape(self.case_shape)

    def product(self, vector: Floats) -> Floats:
        """K times a flat vector that needs no checking."""
        x = vector / self._whitener
        self._project(-self._project(np.zeros(self.factor.columns), x), x)
        x /= self._whitener
        return x

    def solve(self, vector: ArrayLike) -> Floats:
        """K⁻¹ times `vector`, which is shaped like a case."""
        right = self._checked_vector(vector)
        return self.solution(right).values if right.any() else np.zeros(self.case_shape)

    def solution(self, right: Floats, projection: Floats | None = None) -> Solution:
        """Solve for a flat, nonzero `right`, in its place. Its Gram `projection` saves a pass."""
        whitener = self._whitener
        s = np.multiply(right, whitener, out=right)
        unit = 2.0 ** math.frexp(max(s.max(), -s.min()))[1]  # keeps squares in range
        s /= unit
        with single_threaded_blas():
            if projection is None:
                projection = self._project(np.zeros(self.factor.columns), s)
            else:
                projection = projection * self.weights / unit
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
        return Solution(values, gram, passes + result.passes, result.error, self.factor.team.tasks)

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
        self._require_unchanged()
        whitener = self._whitener.reshape(frames, -1)
        size = whitener.shape[1]
        roots = {one: self._columns(slice(one * size, (one + 1) * size)) for one in (j, k)}
        for cholesky in self.roots_of_q:
            roots = {frame: cholesky.forward(root) for frame, root in roots.items()}
        return roots[j] * -whitener[j], roots[k] * whitener[k], whitener[j] ** 2 * (j == k)

    def _project(self, coefficients: Floats, vector: Floats) -> Floats:
        weights = self.weights
        projection = self.factor.project(weights * coefficients, vector)
        projection *= weights
        return projection

    def _iterate(self, q: Capacitance, s: Floats, projection: Floats) -> Iterate:
        # At worst, all the error of x falls where D is least, and weighs most in the template
        # D^-½ x. The floor keeps one nearly noiseless pixel from asking for the impossible.
        whitener = self._whitener
        greatest = float(whitener.max())

        def size(x: Floats) -> float:
            template = math.sqrt(np.einsum("i,i,i,i", whitener, x, whitener, x)) / greatest
            return max(template, 0.01 * math.sqrt(x @ x), math.ulp(0))

        return iterate(self._project, size, q, s, q.solve(q.centred(projection)))

    def _factored(self, gram: Gram) -> Capacitance:
        if not np.isfinite(gram.lower.diagonal()).all():
            raise self._ill_conditioned()
        try:
            with single_threaded_blas():
                return Capacitance(
                    gram, self.factor.counts, self._term_weights, self.factor.team.engine.threads
                )
        except np.linalg.LinAlgError as error:
            if not gram.coarse:
                raise self._ill_conditioned() from error
        return self._factored(self.factor.gram())

    def _exact_q(self) -> Capacitance:
        if self._q.coarse:
            self._q = self._factored(self.factor.gram())
        return self._q

    @cached_property
    def roots_of_q(self) -> list[Cholesky]:
        """Triangular factors whose product C gives Q = C Cᵀ.

        Forming Q squares B's condition number. Where that costs digits, a second factor restores
        them: it comes from the Gram matrix of columns that the first has made nearly orthonormal.
        """
        q = self._exact_q()
        if q.largest_eigenvalue < _WELL_CONDITIONED:
            return [q.cholesky]
        # Q = S Sᵀ + BᵀB, where S is the identity but for the lifted constant vectors.
        root = np.eye(self.factor.columns)
        for term, lift in zip(q.terms, q.lifts, strict=True):
            root[term, term] += (math.sqrt(1 + lift) - 1) / (term.stop - term.start)
        root = q.cholesky.forward(root)
        remainder = root @ root.T
        for frame in range(self.factor.terms[0].frames):
            for run in self.frame_runs(frame):
                root = q.cholesky.forward(self._columns(run))
                remainder += root @ root.T
        return [q.cholesky, Cholesky(remainder)]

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
        self._require_unchanged()
        return values.ravel()

    def _require_unchanged(self) -> None:
        if not np.array_equal(self.factor.moments()[0], self.factor.vectors.means):
            raise InputError(
                "The training cases have changed since the fit, and the covariance reads from "
                "them. Fit again."
            )

    def _ill_conditioned(self) -> InputError:
        return InputError(
            f"The cases of {self.factor.terms[0].name} vary so much more than their noise that "
            "double precision cannot invert the covariance. Check their unit and the read noise."
        )
