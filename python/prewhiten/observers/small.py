"""The Hotelling observer of two small arrays, in one call of the library.

Reading, budgeting and sharing out would take longer than such a fit. The steps are the same, and so
is the result. Whatever is unusual or wrong is left to the general route, which says what it is.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import NDArray

from prewhiten import native
from prewhiten.arrays import Floats
from prewhiten.covariance.factor import MANY_CASES
from prewhiten.covariance.low_rank import WORST_ERROR, LowRankCovariance, Solution
from prewhiten.io.ensemble import summary
from prewhiten.observers.fitted import Fitted
from prewhiten.observers.observer import Observer
from prewhiten.observers.provenance import provenance
from prewhiten.observers.training import is_plain_noise
from prewhiten.parallel.threads import thread_count

__all__ = ["fit_small"]

_MOST_VALUES = 1 << 22  # in a class; such a fit takes a few milliseconds


def fit_small(
    absent: object,
    present: object,
    read_noise: object,
    threads: int | None,
    fit: Callable[..., Observer],
) -> Observer | None:
    """None if the general `fit` is needed. That also makes the covariance, when it is asked for."""
    if not (
        _is_small(absent)
        and _is_small(present)
        and is_plain_noise(read_noise)
        and (absent.dtype, absent.shape[1:]) == (present.dtype, present.shape[1:])
    ):
        return None
    engine, sigma = native.Engine.choose(thread_count(threads)), float(read_noise)
    try:
        template, mean, passes, error = native.fit(engine, absent, present, sigma * sigma)
    except np.linalg.LinAlgError:
        return None
    if not error <= WORST_ERROR:
        return None
    solver = Solution(template, "exact", passes, error, [1]).record("factored")
    made = provenance(
        Fitted(template, [1], solver=solver),
        [engine.backend],
        summary("absent", absent.shape[:1], template.shape),
        summary("present", present.shape[:1], template.shape),
        sigma,
        is_signal_given=False,
    )
    refit = partial(fit, absent, read_noise=sigma, threads=threads)
    covariance = partial(_covariance, refit, mean)
    return Observer("hotelling", template, provenance=made, covariance=covariance)


def _is_small(cases: object) -> TypeGuard[NDArray[Any]]:
    return (
        type(cases) is np.ndarray
        and 3 <= cases.ndim <= 4
        and 2 <= len(cases) < MANY_CASES
        and 0 < cases.size <= _MOST_VALUES
        and cases.flags.c_contiguous
        and cases.dtype.isnative
        and native.is_readable(cases.dtype)
    )


def _covariance(refit: Callable[..., Observer], mean: Floats) -> LowRankCovariance:
    covariance = refit(signal=np.ones_like(mean)).covariance
    covariance.require_unchanged(mean.reshape(1, -1))
    return covariance
