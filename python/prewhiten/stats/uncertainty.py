"""The confidence level, and what turns a standard error into an interval or a p-value."""

import math
from dataclasses import dataclass

__all__ = ["TAIL", "Interval", "Uncertainty", "critical_value", "satterthwaite", "wilson_interval"]

Interval = tuple[float, float]

TAIL = 0.025  # the probability beyond each end of a 95% interval


def critical_value(freedom: float) -> float:
    """The upper `TAIL` point of Student's t; of the normal if `freedom` is infinite."""
    from scipy.special import ndtri, stdtrit

    return float(ndtri(1 - TAIL) if math.isinf(freedom) else stdtrit(freedom, 1 - TAIL))


def satterthwaite(variance: float, *terms: tuple[float, float]) -> float:
    """Degrees of freedom of a `variance` built from independent (variance, freedom) `terms`."""
    return 1 / sum((part / variance) ** 2 / freedom for part, freedom in terms)


def wilson_interval(fraction: float, weight: float) -> Interval:
    """The two roots p of (fraction - p)² = weight p (1 - p), where `weight` is critical² / n."""
    margin = math.sqrt(weight * fraction * (1 - fraction) + weight**2 / 4)
    centre = fraction + weight / 2
    return (centre - margin) / (1 + weight), (centre + margin) / (1 + weight)


@dataclass(frozen=True)
class Uncertainty:
    """A standard error and its degrees of freedom, which are infinite for a normal interval."""

    error: float
    freedom: float

    @property
    def margin(self) -> float:
        """Half the width of the symmetric interval."""
        return critical_value(self.freedom) * self.error

    def p_value(self, estimate: float) -> float:
        """The two-sided probability of an estimate this far from a true value of zero."""
        from scipy.special import ndtr, stdtr

        t = -abs(estimate) / self.error
        return 2 * float(ndtr(t) if math.isinf(self.freedom) else stdtr(self.freedom, t))
