"""Blending candidate templates by their scores on cases that they were not fitted on.

Noiseless cases give d′ in closed form, with no noise trials. For a template w,

    d′ = (mean present score - mean absent score) / sqrt(mean of the two variances + wᵀDw)
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from prewhiten.arrays import Floats, Indices

__all__ = ["HeldOut", "advantage", "best_blend", "d_primes"]


class HeldOut(NamedTuple):
    """The noiseless scores of one fold, or of several, for each candidate."""

    absent: Floats  # (candidates, cases)
    present: Floats
    noise: Floats  # (candidates, candidates): the covariance that read and photon noise add
    absent_groups: Indices
    present_groups: Indices

    @classmethod
    def joined(cls, folds: Sequence[Self]) -> Self:
        return cls(
            np.concatenate([fold.absent for fold in folds], axis=1),
            np.concatenate([fold.present for fold in folds], axis=1),
            np.mean([fold.noise for fold in folds], axis=0),
            np.concatenate([fold.absent_groups for fold in folds]),
            np.concatenate([fold.present_groups for fold in folds]),
        )

    def blended(self, weights: Floats) -> Self:
        """The scores of new candidates, each of which is a row of `weights`."""
        return self._replace(
            absent=weights @ self.absent,
            present=weights @ self.present,
            noise=weights @ self.noise @ weights.T,
        )

    @property
    def gain(self) -> Floats:
        gain: Floats = self.present.mean(axis=1) - self.absent.mean(axis=1)
        return gain

    @property
    def covariance(self) -> Floats:
        return np.asarray(self.noise + (np.cov(self.absent) + np.cov(self.present)) / 2, np.float64)


def d_primes(scores: HeldOut) -> Floats:
    spread = np.sqrt(scores.covariance.diagonal())
    return np.divide(scores.gain, spread, out=np.zeros(len(spread)), where=spread > 0)


def best_blend(scores: HeldOut) -> Floats:
    """The weights a ≥ 0 of greatest d′, which minimise ½ aᵀΣa - aᵀgain.

    This is the active-set method of Lawson and Hanson. Negative weights would let the blend fit
    the errors of the scores, since the candidates are much alike.
    """
    covariance = scores.covariance
    scale = np.sqrt(np.where(covariance.diagonal() > 0, covariance.diagonal(), np.inf))
    matrix = covariance / np.outer(scale, scale) + 1e-6 * np.eye(len(scale))
    gain, weights = scores.gain / scale, np.zeros(len(scale))
    for _ in range(3 * len(scale)):
        slope = np.where(weights > 0, 0, gain - matrix @ weights)
        if slope.max() <= 1e-9 * np.abs(gain).max():
            break
        active = np.append(np.flatnonzero(weights), slope.argmax())
        while active.size:
            now, best = weights[active], np.linalg.solve(matrix[active][:, active], gain[active])
            # Go towards the best weights, but only until the first of them reaches zero.
            steps = np.divide(now, now - best, out=np.ones(len(now)), where=best < 0)
            weights[active] = now + steps.min() * (best - now)
            if steps.min() == 1:
                break
            weights[active[steps.argmin()]] = 0
            active = active[weights[active] > 0]
    blend: Floats = weights / scale
    return blend


def advantage(scores: HeldOut) -> tuple[float, float]:
    """The second candidate's d′ less the first's, and its standard error, counting whole groups."""
    merits, variance = d_primes(scores), scores.covariance.diagonal()
    if not variance.all():
        return 0.0, 0.0
    influence = np.zeros(max(scores.absent_groups.max(), scores.present_groups.max()) + 1)
    for sign, values, groups in (
        (-1, scores.absent, scores.absent_groups),
        (1, scores.present, scores.present_groups),
    ):
        # The derivative of d′ by the weight of each case, through the mean and the variance.
        z = (values.T - values.mean(axis=1)) / np.sqrt(variance)
        slopes = (sign * z - merits * (z**2 - np.mean(z**2, axis=0)) / 4) / len(z)
        np.add.at(influence, groups, slopes[:, 1] - slopes[:, 0])
    return float(merits[1] - merits[0]), math.sqrt(influence @ influence)
