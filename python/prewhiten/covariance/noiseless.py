"""The paper's covariance, from noiseless cases of expected counts.

Caucci, Barrett and Rodríguez, Optics Express 17(13), 2009, section 4:

    K = diag(σ² + mean absent case) + PSF variability + object variability
"""

import math

import numpy as np

from prewhiten.arrays import Floats
from prewhiten.covariance.estimate import Estimate, require_signal
from prewhiten.covariance.factor import MANY_CASES, Factor, Vectors, is_wide, object_means
from prewhiten.covariance.low_rank import LowRankCovariance
from prewhiten.errors import InputError
from prewhiten.io.ensemble import Ensemble
from prewhiten.io.stored import Stored
from prewhiten.parallel import Team

__all__ = ["estimate_noiseless", "require_positive_variance"]


def estimate_noiseless(
    team: Team,
    absent: Ensemble,
    present: Ensemble | None,
    signal: Floats | None,
    read_variance: Floats,
    *,
    exact: bool = False,
) -> Estimate:
    """Estimate K and, unless it is given, the signal. `signal` and `read_variance` are flat."""
    terms = [absent]
    if present is not None and present.objects > 1:
        images = object_means(team, present).reshape(-1, *present.case_shape)
        terms.append(Ensemble.of(Stored(present.name, images), len(present.case_shape)))

    averaged = present if signal is None else None
    if is_wide(len(absent), absent.pixels) and len(terms) == 1 and not exact:
        return _estimate_by_pixels(team, absent, averaged, signal, read_variance)

    factor = Factor(team, terms, passing=averaged)
    signal = np.empty(factor.pixels) if signal is None else signal
    coarse = not exact and _prefers_coarse(factor)
    gram = factor.gram(coarse=coarse, signal=signal, read_variance=read_variance)
    assert gram.projection is not None
    if not 0 < abs(gram.projection[0]) < math.inf:  # a fault in any pixel shows in this sum
        absent.require_finite(factor.vectors.means[0])
        require_positive_variance(absent, factor.vectors.means[0], read_variance)
        if averaged is not None:
            averaged.require_finite(signal)
        require_signal(signal, absent)
    weights = [1 / math.sqrt(count - 1) for count in factor.counts]
    return Estimate(LowRankCovariance(factor, weights, gram), signal, gram.projection)


def _estimate_by_pixels(
    team: Team,
    absent: Ensemble,
    averaged: Ensemble | None,
    signal: Floats | None,
    read_variance: Floats,
) -> Estimate:
    classes = [absent, averaged] if averaged else [absent]
    means, difference, _ = Factor(team, classes, kept=False).moments()
    require_positive_variance(absent, means[0], read_variance)
    signal = require_signal(difference if signal is None else signal, absent)
    factor = Factor(team, [absent])
    factor.vectors.set(slice(None), Vectors(means[:1], (read_variance + means[0]) ** -0.5))
    gram = factor.pixel_gram(coarse=_prefers_coarse(factor))
    return Estimate(LowRankCovariance(factor, [1 / math.sqrt(len(absent) - 1)], gram), signal, None)


def _prefers_coarse(factor: Factor) -> bool:
    """Whether the coarse Gram matrix saves more time than its extra passes cost."""
    return min(factor.columns, factor.pixels) >= (1024 if factor.is_read_again else MANY_CASES)


def require_positive_variance(absent: Ensemble, mean: Floats, read_variance: Floats) -> None:
    variance = read_variance + mean
    worst = int(variance.argmin())
    if variance[worst] <= 0:
        remedy = (
            "Give expected counts with no background subtracted, or treat the images as measured."
            if mean[worst] < 0
            else "Give a read noise above zero."
        )
        raise InputError(
            f"{absent.name} has the mean {mean[worst]:g} at {absent.pixel_text(worst)}, where the "
            f"read noise is {math.sqrt(read_variance[worst]):g}, so the variance (read noise "
            f"squared plus mean) is not positive. {remedy}"
        )
