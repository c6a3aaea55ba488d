"""How much better the paper's observer does with all the cases than with a fold left out.

Usually the answer is a few per cent. But if the cases vary in nearly as many ways as there are
cases, the last few cancel what variability is left, and folds would judge it far too harshly.
"""

import math

import numpy as np

from prewhiten.arrays import Floats, Indices
from prewhiten.covariance import Factor
from prewhiten.io.ensemble import Ensemble
from prewhiten.observers.auto.noiseless_folds import FOLDS, Moments
from prewhiten.parallel import Team, single_threaded_blas

__all__ = ["spread_with_all_cases"]


def spread_with_all_cases(team: Team, absent: Ensemble, moments: Moments, groups: Indices) -> float:
    """The spread of held-out noiseless scores with one group left out, over that with a fold.

    These folds are interleaved, so that correlation between neighbours flatters both alike.
    Scores are the residuals of a ridge regression with an intercept. With H = Q⁻¹ less its
    constant part and y = H Bᵀs̃, leaving out the cases F gives them scores in proportion to
    H_FF⁻¹ y_F, and adds y_Fᵀ H_FF⁻¹ y_F to the gain sᵀw, by which they are divided.
    """
    count = len(absent)
    if 2 * absent.pixels < count:  # every fold then has far more cases than ways to vary
        return 1.0
    factor = Factor(team, [absent])
    factor.vectors.means[0] = moments.mean.ravel()
    factor.vectors.whitener[...] = (moments.noise.ravel() * (count - 1)) ** -0.5
    gram = factor.gram(signal=moments.signal.ravel())
    assert gram.projection is not None
    with single_threaded_blas():
        # Q's eigenvalue for the constant vector is 1. Lifted above the others, it leaves the
        # inverse almost nothing to lose.
        q, lift = gram.lower, 1 + float(gram.lower.trace())
        q += np.tril(q, -1).T
        q += lift / count
        q[np.diag_indices(count)] += 1
        h = np.asarray(np.linalg.inv(q), np.float64)
        h -= 1 / (count * (1 + lift))
        y = h @ gram.projection * math.sqrt(count - 1)
        gain = float(np.sum(moments.signal * moments.hotelling))
        numbers = np.unique(groups, return_inverse=True)[1]
        singly, by_folds = (_spread(h, y, gain, one) for one in (numbers, numbers % FOLDS))
    return singly / by_folds if singly < by_folds else 1.0


def _spread(h: Floats, y: Floats, gain: float, labels: Indices) -> float:
    scores = np.empty(len(labels))
    for label in np.unique(labels):
        left_out = np.flatnonzero(labels == label)
        solved = np.linalg.solve(h[np.ix_(left_out, left_out)], y[left_out])
        scores[left_out] = solved / (gain + y[left_out] @ solved)
    return float(scores.std())
