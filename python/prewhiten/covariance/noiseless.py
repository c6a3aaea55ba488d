"""The paper's covariance, from noiseless cases of expected counts.

Caucci, Barrett and Rodríguez, Optics Express 17(13), 2009, section 4:

    K = diag(σ² + mean absent case) + PSF variability + object variability
"""

import math

import numpy as np

from prewhiten import native
from prewhiten.arrays import Floats
from prewhiten.covariance.capacitance import require_few_enough
from prewhiten.covariance.low_rank import LowRankCovariance, Solution
from prewhiten.covariance.signal import checked_mean, require_signal
from prewhiten.errors import InputError
from prewhiten.io.ensemble import Ensemble
from prewhiten.io.stored import Stored

__all__ = ["fit_noiseless"]


def fit_noiseless(
    engine: native.Engine,
    absent: Ensemble,
    present: Ensemble | None,
    signal: Floats | None,
    read_variance: Floats,
) -> tuple[LowRankCovariance, Solution]:
    """Estimate K, and solve it for `signal`, or else for the difference of the class means.

    The two are done together because they share one pass over the absent cases. `signal` and
    `read_variance` are flat.
    """
    terms, pixels = [absent], absent.cases.pixels
    require_few_enough(len(absent), absent.name)
    if present is not None and present.objects > 1:
        require_few_enough(len(absent) + present.objects, present.name)
        terms.append(_object_means(engine, present))

    means, present_mean = [native.Mean.empty(pixels) for _ in terms], native.Mean.empty(pixels)
    factor = native.Factor([term.cases for term in terms], means, np.empty(pixels))
    averaged = present if signal is None else None
    gram = native.gram(
        engine,
        factor,
        coarse=_prefers_coarse(factor.columns, pixels),
        read_variance=read_variance,
        signal=signal,
        present=None if averaged is None else (averaged.cases, present_mean),
    )
    absent.require_finite(means[0].high)
    _require_positive_variance(absent, means[0].high, read_variance)
    if averaged is not None:
        averaged.require_finite(present_mean.high)

    signal = require_signal(present_mean - means[0] if signal is None else signal, absent)
    weights = [1 / math.sqrt(len(term) - 1) for term in terms]
    covariance = LowRankCovariance(engine, terms, factor, weights, gram)
    return covariance, covariance.solution(signal, gram.projection)


def _prefers_coarse(cases: int, pixels: int) -> bool:
    """Whether the coarse Gram matrix saves more time than its extra passes cost."""
    return 192 <= cases <= pixels


def _object_means(engine: native.Engine, present: Ensemble) -> Ensemble:
    """Each object's image, averaged over the PSF sequences, less the first object's."""
    images = np.zeros((present.objects, *present.case_shape))
    first = checked_mean(engine, present[:, :1])
    for index in range(1, present.objects):
        images[index].flat = checked_mean(engine, present[:, index : index + 1]) - first
    return Ensemble.of(Stored(present.name, images), len(present.case_shape))


def _require_positive_variance(absent: Ensemble, mean: Floats, read_variance: Floats) -> None:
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
