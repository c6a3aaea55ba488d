"""Class means, whose difference is the signal."""

from prewhiten import native
from prewhiten.arrays import Floats
from prewhiten.errors import InputError
from prewhiten.io.ensemble import Ensemble

__all__ = ["checked_mean", "require_signal"]


def checked_mean(
    engine: native.Engine, ensemble: Ensemble, scatter: Floats | None = None
) -> native.Mean:
    """Each pixel's mean, which also shows whether all the values are finite."""
    mean = native.moments(engine, ensemble.cases, scatter)
    ensemble.require_finite(mean.high)
    return mean


def require_signal(signal: Floats, absent: Ensemble) -> Floats:
    if not signal.any():
        raise InputError(
            f"The signal is zero in every pixel of {absent.name}, so there is nothing to detect. "
            "Check that the two classes differ, and that any region covers the signal."
        )
    return signal
