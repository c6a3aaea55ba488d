"""Structured covariances. Estimating one is separate from using it."""

from prewhiten.covariance.low_rank import LowRankCovariance, Solution
from prewhiten.covariance.measured import fit_measured
from prewhiten.covariance.noiseless import fit_noiseless
from prewhiten.covariance.signal import checked_mean, require_signal

__all__ = [
    "LowRankCovariance",
    "Solution",
    "checked_mean",
    "fit_measured",
    "fit_noiseless",
    "require_signal",
]
