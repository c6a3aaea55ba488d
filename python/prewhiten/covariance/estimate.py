"""What estimating a covariance from training cases gives."""

from typing import NamedTuple

from prewhiten.arrays import Floats
from prewhiten.covariance.low_rank import LowRankCovariance
from prewhiten.errors import InputError
from prewhiten.io.ensemble import Ensemble

__all__ = ["Estimate", "require_signal"]


class Estimate(NamedTuple):
    """The signal comes with the covariance, because they share a pass over the absent cases."""

    covariance: LowRankCovariance
    signal: Floats  # flat
    projection: Floats | None  # of the signal, if the Gram pass gave it


def require_signal(signal: Floats, absent: Ensemble) -> Floats:
    if not signal.any():
        raise InputError(
            f"The signal is zero in every pixel of {absent.name}, so there is nothing to detect. "
            "Check that the two classes differ, and that any region covers the signal."
        )
    return signal
