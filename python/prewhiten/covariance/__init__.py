"""Structured covariances. Estimating one is separate from using it."""

from prewhiten.covariance.blocks import solve_by_blocks
from prewhiten.covariance.estimate import require_signal
from prewhiten.covariance.factor import Factor
from prewhiten.covariance.low_rank import LowRankCovariance, Solution
from prewhiten.covariance.measured import estimate_measured
from prewhiten.covariance.noiseless import estimate_noiseless

__all__ = [
    "Factor",
    "LowRankCovariance",
    "Solution",
    "estimate_measured",
    "estimate_noiseless",
    "require_signal",
    "solve_by_blocks",
]
