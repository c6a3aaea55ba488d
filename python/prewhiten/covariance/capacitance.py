"""The L x L matrix of the Woodbury identity, Q = I + BᵀB: its limit, and precise roots of it."""

import math
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise

import numpy as np

from prewhiten import native
from prewhiten.arrays import Floats
from prewhiten.covariance.cholesky import Cholesky
from prewhiten.errors import InputError

__all__ = ["MOST_CASES", "precise_roots", "require_few_enough"]

MOST_CASES = 20_000  # Q then takes 3.2 GB
_WELL_CONDITIONED = 1e4  # up to here, one Cholesky factor of Q gives blocks good to 1e-12


def require_few_enough(cases: int, name: str) -> None:
    if cases > MOST_CASES:
        raise InputError(
            f"{name} brings the training cases to {cases:,}, and the limit is {MOST_CASES:,}. "
            "Use fewer cases or, if they are the frames of sequences, say how many frames each has."
        )


def precise_roots(
    engine: native.Engine, q: native.Capacitance, counts: Sequence[int], pieces: Iterable[Floats]
) -> list[Cholesky]:
    """Triangular factors whose product C gives Q = C Cᵀ. `pieces` are Bᵀ, in runs of pixels.

    Forming Q squares B's condition number. Where that costs digits, a second factor restores
    them: it comes from the Gram matrix of columns that the first has made nearly orthonormal.
    """
    first, lifts = Cholesky(q.lower), q.diagonals
    if 1 + np.dot(counts, lifts) < _WELL_CONDITIONED:  # the trace bounds the eigenvalues
        return [first]
    # Q = S Sᵀ + BᵀB, where S is the identity but for the lifted constant vectors.
    root = np.eye(sum(counts))
    for (start, stop), lift in zip(pairwise(accumulate(counts, initial=0)), lifts, strict=True):
        root[start:stop, start:stop] += (math.sqrt(1 + lift) - 1) / (stop - start)
    root = first.forward(root)
    remainder = root @ root.T - np.eye(len(root))
    for root in map(first.forward, pieces):
        remainder += root @ root.T
    second = native.Capacitance(engine, remainder, [len(remainder)], [1], centred=False)
    return [first, Cholesky(second.lower)]
