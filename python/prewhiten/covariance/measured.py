"""A covariance from noisy images alone, by shrinkage.

    K = ρ V + (1 - ρ) S

S is the sample covariance of the cases about their class means, and V is a diagonal of pixel
variances. Both the variances and ρ come from the data, in any unit.
"""

import math

import numpy as np
from numpy.typing import NDArray

from prewhiten import native
from prewhiten.arrays import Floats
from prewhiten.covariance.capacitance import require_few_enough
from prewhiten.covariance.low_rank import LowRankCovariance, Solution
from prewhiten.covariance.signal import checked_mean, require_signal
from prewhiten.errors import InputError
from prewhiten.io.ensemble import Ensemble

__all__ = ["fit_measured"]

_SAMPLED_PAIRS = 8  # enough to see whether the classes share their noise


def fit_measured(
    engine: native.Engine, absent: Ensemble, present: Ensemble | None, signal: Floats | None
) -> tuple[LowRankCovariance, Solution]:
    """Estimate K, and solve it for the flat `signal`, or else for the class means' difference."""
    terms = [absent] if present is None else [absent, present]
    counts, pixels = [term.chosen.size for term in terms], absent.cases.pixels
    require_few_enough(sum(counts), terms[-1].name)
    scatters = np.empty((len(terms), pixels))
    means = [checked_mean(engine, *pair) for pair in zip(terms, scatters, strict=True)]
    for term, scatter in zip(terms, scatters, strict=True):
        term.require_finite(scatter)
    signal = require_signal(means[1] - means[0] if signal is None else signal, absent)
    if not scatters.any():
        raise InputError(
            f"The cases of {absent.name} are all alike, so they show no noise to measure. If they "
            "are noiseless expected counts, give the read noise instead."
        )

    freedom = sum(counts) - len(terms)
    variances = scatters.sum(axis=0) / freedom
    independent = freedom / _pair_redundancy(terms, means, variances)
    whitener = _shrunk_variances(variances, independent) ** -0.5
    factor = native.Factor([term.cases for term in terms], means, whitener)
    gram = native.gram(engine, factor, signal=signal)  # exact, since ρ is read from it
    rho = _shrinkage(gram.lower, pixels, independent)

    # D = ρV. The Gram matrix and the projection were whitened by V, so they gain 1/ρ.
    whitener /= math.sqrt(rho)
    for whitened in (gram.lower, gram.projection):
        whitened /= rho
    weights = [math.sqrt((1 - rho) / freedom)] * len(terms)
    covariance = LowRankCovariance(engine, terms, factor, weights, gram)
    return covariance, covariance.solution(signal, gram.projection)


def _varies(variances: Floats) -> NDArray[np.bool_]:
    """Masked pixels often hold rounding errors, which must not pass for low noise."""
    varies: NDArray[np.bool_] = variances > 1e-12 * variances.max()
    return varies


def _shrunk_variances(variances: Floats, freedom: float) -> Floats:
    """Pull the variances together by as much of their spread as sampling alone explains.

    This is James-Stein shrinkage of their logarithms. A pixel that never varied gets the typical
    variance. The result is scaled so that the whitened pixels have a mean variance of 1.
    """
    varied = _varies(variances)
    logs = np.log(variances[varied])
    # The logarithm of a chi-square variable has the variance trigamma(freedom / 2).
    half = freedom / 2
    sampling = 1 / half**2 + 1 / (half + 0.5)  # one step of the recurrence, then the asymptote
    kept = 1 - sampling / max(float(logs.var()), sampling)
    shrunk = np.full(len(variances), math.exp(logs.mean()))
    shrunk[varied] *= np.exp(kept * (logs - logs.mean()))
    shrunk *= np.mean(variances / shrunk)
    return shrunk


def _pair_redundancy(terms: list[Ensemble], means: list[native.Mean], variances: Floats) -> float:
    """1 for independent classes, rising to 2 if each present case repeats an absent one's noise."""
    if len(terms) == 1 or terms[0].chosen.shape != terms[1].chosen.shape:
        return 1.0
    scale = np.sqrt(np.where(_varies(variances), variances, np.inf))
    shared = total = 0.0
    for pair in range(min(_SAMPLED_PAIRS, len(terms[0]))):
        absent, present = (
            (term.read(slice(pair, pair + 1)).ravel() - mean.high) / scale
            for term, mean in zip(terms, means, strict=True)
        )
        shared += 2 * float(np.sum(absent * present))
        total += float(np.sum(absent**2 + present**2))
    return 1 + (shared / total) ** 2 if total else 1.0


def _shrinkage(lower: Floats, pixels: int, freedom: float) -> float:
    """The oracle-approximating ρ, from the lower triangle of the whitened cases' Gram matrix.

    Chen, Wiesel, Eldar and Hero, IEEE Transactions on Signal Processing 58(10), 2010, equation 23,
    with both sides divided by (tr S)².
    """
    diagonal = lower.diagonal()
    squares = 2 * np.einsum("ij,ij->", lower, lower) - np.sum(diagonal**2)
    purity = float(squares / diagonal.sum() ** 2)  # tr(S²) / (tr S)²
    error = (1 - 2 / pixels) * purity + 1
    distance = (freedom + 1 - 2 / pixels) * (purity - 1 / pixels)
    return error / distance if 0 < error < distance else 1.0
