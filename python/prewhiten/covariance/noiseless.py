"""The paper's covariance, from noiseless cases of expected counts.

Caucci, Barrett and Rodríguez, Optics Express 17(13), 2009, section 4:

    K = diag(σ² + mean absent case) + PSF variability + object variability
"""

import math

import numpy as np

from prewhiten.arrays import Floats
from prewhiten.covariance.estimate import Estimate, require_signal
from prewhiten.covariance.factor import Factor, object_means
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
    factor = Factor(team, terms, passing=averaged)
    signal = np.zeros(factor.pixels) if signal is None else signal.copy()
    coarse = not exact and _prefers_coarse(factor)
    gram = factor.gram(coarse=coarse, signal=signal, read_variance=read_variance)
    absent.require_finite(factor.vectors.means[0])
    require_positive_variance(absent, factor.vectors.means[0], read_variance)
    if averaged is not None:
        averaged.require_finite(signal)

    weights = [1 / math.sqrt(len(term) - 1) for term in terms]
    require_signal(signal, absent)
    return Estimate(LowRankCovariance(factor, weights, gram), signal, gram.projection)


def _prefers_coarse(factor: Factor) -> bool:
    """Whether the coarse Gram matrix saves more time than its extra passes cost."""
    return (1024 if factor.is_read_again else 192) <= factor.columns <= factor.pixels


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
