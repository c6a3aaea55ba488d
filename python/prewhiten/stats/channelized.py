"""The exact interval for the d′ of an ideally trained channelized Hotelling observer.

It needs channels that were fixed beforehand, and independent Gaussian cases with one covariance.
The formulas are those of the FDA's IQmodelo.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from prewhiten.arrays import Floats
from prewhiten.stats.records import json_fields
from prewhiten.stats.roots import root
from prewhiten.stats.uncertainty import TAIL, Interval

__all__ = ["IdealFigure", "ideal_figure", "pairs_are_independent", "signal_explains_gap"]

# Beyond this noncentrality SciPy's F distribution is slow, and the gap is as good as known.
_LARGE_SHIFT = 1e8
_CHANCE_ERRORS = 3.3  # a correlation of this many standard errors arises once in 1,000 studies
_CHANCE = 0.001


@dataclass(frozen=True)
class IdealFigure:
    """The d′ that these channels would reach with endless training. It is not held out."""

    d_prime: float
    interval: Interval
    channels: int  # that are linearly independent

    def to_dict(self) -> dict[str, Any]:
        return json_fields(self)


def ideal_figure(
    absent: Floats, present: Floats, signal: Floats | None = None
) -> IdealFigure | None:
    """From channel outputs (cases, channels), and the signal's own if it is known.

    None if there are too few cases for so many channels.
    """
    from scipy.special import chdtri, poch

    m, n = len(absent), len(present)
    if signal is None:
        deviations = np.concatenate([absent - absent.mean(axis=0), present - present.mean(axis=0)])
        gap, freedom = present.mean(axis=0) - absent.mean(axis=0), m + n - 2
    else:
        deviations = np.concatenate([absent, present - signal])
        deviations -= deviations.mean(axis=0)
        gap, freedom = signal, m + n - 1
    whitener = _whitener(deviations)
    channels = whitener.shape[1]
    if not 0 < channels < freedom - 1:
        return None
    distance = freedom * float(np.sum((gap @ whitener) ** 2))  # D² = Δvᵀ K⁻¹ Δv
    k = freedom - channels + 1

    if signal is not None:
        low, high = (math.sqrt(distance * chdtri(k, p) / freedom) for p in (1 - TAIL, TAIL))
        point = math.sqrt(2 * distance / freedom) * float(poch((k - 1) / 2, 0.5))
        return IdealFigure(point, (low, high), channels)
    h = m * n / (m + n)
    f = h * distance * k / (channels * freedom)  # Hotelling's T², as a noncentral F(channels, k)
    low, high = (math.sqrt(_noncentrality(f, channels, k, p) / h) for p in (1 - TAIL, TAIL))
    return IdealFigure(math.sqrt(distance * (k - 2) / freedom), (low, high), channels)


def pairs_are_independent(absent: Floats, present: Floats) -> bool:
    """Whether the outputs of cases with one index are no more alike than chance explains."""
    deviations = [one - one.mean(axis=0) for one in (absent, present)]
    whitener = _whitener(np.concatenate(deviations))
    channels = max(whitener.shape[1], 1)
    correlation = (
        2 * float(np.sum(deviations[0] @ whitener * (deviations[1] @ whitener))) / channels
    )
    chance = _CHANCE_ERRORS / math.sqrt(channels * (len(absent) - 1))
    return abs(correlation) < min(chance, 0.999)


def signal_explains_gap(absent: Floats, present: Floats, signal: Floats) -> bool:
    """Whether the class means differ by `signal`, to within chance, by Hotelling's T² test."""
    from scipy.special import fdtrc

    m, n = len(absent), len(present)
    whitener = _whitener(np.concatenate([one - one.mean(axis=0) for one in (absent, present)]))
    channels = whitener.shape[1]
    k = m + n - 1 - channels
    excess = (present.mean(axis=0) - absent.mean(axis=0) - signal) @ whitener
    f = m * n / (m + n) * float(excess @ excess) * k / max(channels, 1)
    return not fdtrc(channels, k, f) < _CHANCE


def _whitener(deviations: Floats) -> Floats:
    """W such that the columns of ``deviations @ W`` are orthonormal, and span the same space."""
    norms = np.linalg.norm(deviations, axis=0)
    norms[norms <= 1e-12 * norms.max()] = np.inf  # such a channel holds only rounding errors
    _, sizes, directions = np.linalg.svd(deviations / norms, full_matrices=False)
    kept = sizes > 1e-9 * sizes.max()
    return np.asarray(directions[kept].T / sizes[kept] / norms[:, None], np.float64)


def _noncentrality(f: float, channels: int, k: int, below: float) -> float:
    """Where the distribution function at `f` falls to `below`; 0 if it starts lower."""
    from scipy.special import chdtri, ncfdtr

    if channels * f > _LARGE_SHIFT:
        return float(channels * f * chdtri(k, below) / k)

    def excess(shift: float) -> float:
        return float(np.nan_to_num(ncfdtr(channels, k, shift, f))) - below

    return root(excess, 0, 20 * channels * f + 100) if excess(0) > 0 else 0.0
