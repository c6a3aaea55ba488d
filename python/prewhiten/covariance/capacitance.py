"""The small matrix of the Woodbury identity, Q = I + BᵀB."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from prewhiten.arrays import Floats
from prewhiten.covariance.cholesky import Cholesky
from prewhiten.errors import InputError
from prewhiten.native import Gram

__all__ = ["MOST_CASES", "Capacitance", "require_few_enough"]

MOST_CASES = 20_000  # Q then takes 3.2 GB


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
        for row_term, row_weight in zip(self.terms, weights, strict=True):
            for column_term, column_weight in zip(self.terms, weights, strict=True):
                matrix[row_term, column_term] *= row_weight * column_weight
        diagonal = matrix.reshape(-1)[:: len(matrix) + 1]
        self.largest_eigenvalue = 1 + float(diagonal.sum())  # an upper bound
        self.rounding = gram.rounding * float(diagonal.max())  # what Q's eigenvalues may be off by
        self.lifts = [float(diagonal[term].mean()) for term in self.terms]
        for term, count, lift in zip(self.terms, counts, self.lifts, strict=True):
            matrix[term, term] += lift / count
        diagonal += 1
        self.cholesky = Cholesky(matrix, threads)

    def centred(self, coefficients: Floats) -> Floats:
        """Subtract each term's mean, along the first axis."""
        parts = [coefficients[term] for term in self.terms]
        return np.concatenate([part - part.mean(axis=0) for part in parts])

    def solve(self, right: Floats) -> Floats:
        """Q⁻¹ right, for a centred vector."""
        return self.centred(self.cholesky.solve(right))
