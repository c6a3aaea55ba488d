"""The small matrix of the Woodbury identity, Q = I + BᵀB."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from prewhiten.arrays import Floats
from prewhiten.covariance.cholesky import Cholesky
from prewhiten.covariance.factor import Gram
from prewhiten.errors import InputError

__all__ = ["MOST_CASES", "Capacitance", "require_few_enough"]

MOST_CASES = 20_000  # Q then takes 3.2 GB
_ROWS_AT_ONCE = 128  # in strips, the upper triangle is left alone and Ctrl-C is seen soon


def require_few_enough(cases: int, name: str) -> None:
    if cases > MOST_CASES:
        raise InputError(
            f"{name} brings the training cases to {cases:,}, and the limit is {MOST_CASES:,}. "
            "Use fewer cases or, if they are the frames of sequences, say how many frames each has."
        )


class Capacitance:
    """Q, factored, from an exact or a coarse Gram matrix, which it takes over.

    Term t of B has counts[t] columns, each multiplied by weights[t]. Those columns are centred, so
    B ignores a constant added to their coefficients, and Q's eigenvalue for it is exactly 1. A
    coarse matrix would get that small eigenvalue wrong, so it is raised to the size of the others,
    and coefficients are kept at zero mean.
    """

    def __init__(
        self, gram: Gram, counts: Sequence[int], weights: Sequence[float], threads: int
    ) -> None:
        self.coarse = gram.coarse
        self.terms = [slice(*ends) for ends in pairwise(accumulate(counts, initial=0))]
        self.column_weights = np.repeat(weights, counts)

        matrix = gram.lower
        diagonal = matrix.diagonal() * self.column_weights**2
        self.largest_eigenvalue = 1 + float(diagonal.sum())  # an upper bound
        self.rounding = gram.rounding * float(diagonal.max())  # what Q's eigenvalues may be off by
        self.lifts = [float(diagonal[term].mean()) for term in self.terms]
        for term, count, weight, lift in zip(self.terms, counts, weights, self.lifts, strict=True):
            for first in range(term.start, term.stop, _ROWS_AT_ONCE):
                end = min(first + _ROWS_AT_ONCE, term.stop)
                matrix[first:end, :end] *= weight * self.column_weights[:end]
                matrix[first:end, term.start : end] += lift / count
        matrix.reshape(-1)[:: len(matrix) + 1] += 1
        self.cholesky = Cholesky(matrix, threads)

    def centred(self, coefficients: Floats) -> Floats:
        """Subtract each term's mean, along the first axis."""
        parts = [coefficients[term] for term in self.terms]
        return np.concatenate([part - part.mean(axis=0) for part in parts])

    def solve(self, right: Floats) -> Floats:
        """Q⁻¹ right, for a centred vector."""
        return self.centred(self.cholesky.solve(right))
