"""A covariance from noisy images alone, by shrinkage.

    K = ρ V + (1 - ρ) S

S is the sample covariance of the cases about their class means, and V is a diagonal of pixel
variances. Both the variances and ρ come from the data, in any unit.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from prewhiten.arrays import Floats
from prewhiten.covariance.estimate import require_signal
from prewhiten.covariance.factor import Factor, is_wide
from prewhiten.covariance.low_rank import LowRankCovariance
from prewhiten.errors import InputError
from prewhiten.io.ensemble import Ensemble
from prewhiten.parallel import Team

__all__ = ["MeasuredEstimate", "estimate_measured", "varies"]

_SAMPLED_PAIRS = 8  # enough to see whether the classes share their noise


class MeasuredEstimate(NamedTuple):
    """An Estimate, and what was found on the way."""

    covariance: LowRankCovariance
    signal: Floats
    projection: Floats | None
    variances: Floats  # V
    pair_correlation: float  # between the noise of an absent case and of its present one


def estimate_measured(
    team: Team,
    absent: Ensemble,
    present: Ensemble | None,
    signal: Floats | None,
    diagonal: Callable[[Floats, float], Floats] | None = None,
) -> MeasuredEstimate:
    """Estimate K and, unless the flat `signal` is given, the difference of the class means.

    ``diagonal(variances, freedom)`` may give V. By default it treats the pixels as unrelated.
    """
    terms = [absent] if present is None else [absent, present]
    factor = Factor(team, terms)
    factor.vectors.means[...], difference, variances = factor.moments(scatter=True)
    assert variances is not None
    absent.require_finite(variances)
    if signal is not None:
        difference[...] = signal
    signal = require_signal(difference, absent)
    if not variances.any():
        raise InputError(
            f"The cases of {absent.name} are all alike, so they show no noise to measure. If they "
            "are noiseless expected counts, give the read noise instead."
        )

    freedom, whitener = factor.columns - len(terms), factor.vectors.whitener
    variances /= freedom
    correlation = _pair_correlation(terms, factor.vectors.means, variances)
    independent = freedom / (1 + correlation**2)
    variances = (diagonal or _shrunk_variances)(variances, independent)
    whitener[...] = variances**-0.5
    # Exact, since ρ is read from it. BᵀB and BBᵀ have the same nonzero eigenvalues.
    wide = is_wide(factor.columns, factor.pixels)
    gram = factor.pixel_gram() if wide else factor.gram(signal=signal)
    rho = _shrinkage(gram.lower, factor.pixels, independent)

    # D = ρV. The Gram matrix and the projection were whitened by V, so they gain 1/ρ.
    whitener /= math.sqrt(rho)
    for whitened in (gram.lower, gram.projection):
        if whitened is not None:
            whitened /= rho
    weights = [math.sqrt((1 - rho) / freedom)] * len(terms)
    covariance = LowRankCovariance(factor, weights, gram)
    return MeasuredEstimate(covariance, signal, gram.projection, variances, correlation)


def varies(variances: Floats) -> NDArray[np.bool_]:
    """Masked pixels often hold rounding errors, which must not pass for low noise."""
    return np.asarray(variances > 1e-12 * variances.max())


def _shrunk_variances(variances: Floats, freedom: float) -> Floats:
    """Pull the variances together by as much of their spread as sampling alone explains.

    This is James-Stein shrinkage of their logarithms. A pixel that never varied gets the typical
    variance. The result is scaled so that the whitened pixels have a mean variance of 1.
    """
    varied = varies(variances)
    logs = np.log(variances[varied])
    # The logarithm of a chi-square variable has the variance trigamma(freedom / 2).
    half = freedom / 2
    sampling = 1 / half**2 + 1 / (half + 0.5)  # one step of the recurrence, then the asymptote
    kept = 1 - sampling / max(float(logs.var()), sampling)
    shrunk = np.full(len(variances), math.exp(logs.mean()))
    shrunk[varied] *= np.exp(kept * (logs - logs.mean()))
    shrunk *= np.mean(variances / shrunk)
    return shrunk


def _pair_correlation(terms: list[Ensemble], means: Floats, variances: Floats) -> float:
    """0 for independent classes, rising to 1 if each present case repeats an absent one's noise."""
    if len(terms) == 1 or terms[0].chosen.shape != terms[1].chosen.shape:
        return 0.0
    scale = np.sqrt(np.where(varies(variances), variances, np.inf))
    shared = total = 0.0
    for pair in range(min(_SAMPLED_PAIRS, len(terms[0]))):
        absent, present = (
            (term.read(slice(pair, pair + 1)).ravel() - mean) / scale
            for term, mean in zip(terms, means, strict=True)
        )
        shared += 2 * float(np.sum(absent * present))
        total += float(np.sum(absent**2 + present**2))
    return min(shared / total, 1.0) if total else 0.0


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
