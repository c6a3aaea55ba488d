"""The detectability d′ = (mean₁ - mean₀) / sqrt((var₀ + var₁) / 2), and its interval."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from prewhiten.arrays import Floats
from prewhiten.stats.design import Design, Grouping
from prewhiten.stats.roots import root
from prewhiten.stats.uncertainty import TAIL, Interval, critical_value, satterthwaite

__all__ = ["detectability", "unbiased_d_prime"]

# Beyond this t, SciPy's noncentral distribution is slow or fails, and is not needed.
_LARGE_T = 300.0


def detectability(absent: Floats, present: Floats, design: Design) -> tuple[float, Interval]:
    """Return d′ and its interval.

    If neither class varies, d′ is infinite (NaN if the classes are equal) and its limits are NaN.
    """
    moments = _Moments.of(absent, present)
    d_prime = float(_d_prime(np.float64(moments.gap), moments.variances))
    if not math.isfinite(d_prime):
        return d_prime, (math.nan, math.nan)
    if design.independent:
        return d_prime, _noncentral_interval(d_prime, moments)
    if design.paired:
        return d_prime, _paired_interval(d_prime, moments, design.groups)
    margin = design.combine(moments.jackknife_variance).margin
    return d_prime, (d_prime - margin, d_prime + margin)


def unbiased_d_prime(absent: Floats, present: Floats) -> float:
    """The gap over the pooled deviation, times √(2/ν) Γ(ν/2) / Γ((ν - 1)/2), as in IQmodelo."""
    from scipy.special import poch

    moments = _Moments.of(absent, present)
    squares, freedom = moments.variances @ (moments.counts - 1), moments.counts.sum() - 2
    with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
        return float(moments.gap * np.sqrt(2 / squares) * poch((freedom - 1) / 2, 0.5))


@dataclass(frozen=True, eq=False)
class _Moments:
    """The gap between the class means, and each score's deviation from its own class's mean.

    The unit is the largest deviation, so that no square overflows or vanishes.
    """

    gap: float
    absent: Floats
    present: Floats

    @classmethod
    def of(cls, absent: Floats, present: Floats) -> Self:
        # Scaling by a power of two is exact. So is subtracting a nearby score, which removes a
        # large offset and leaves a constant class with no spread at all.
        _, exponent = math.frexp(max(np.abs(absent).max(), np.abs(present).max()))
        absent, present = np.ldexp(absent, -exponent), np.ldexp(present, -exponent)
        gap = present[0] - absent[0]
        absent, present = absent - absent[0], present - present[0]
        gap += present.mean() - absent.mean()
        absent, present = absent - absent.mean(), present - present.mean()
        unit = float(max(np.abs(absent).max(), np.abs(present).max())) or 1.0
        return cls(float(gap) / unit, absent / unit, present / unit)

    @property
    def counts(self) -> Floats:
        return np.array([self.absent.size, self.present.size], np.float64)

    @cached_property
    def variances(self) -> Floats:
        return np.array([self.absent.var(ddof=1), self.present.var(ddof=1)])

    def jackknife_variance(self, grouping: Grouping) -> float:
        """The variance of d′ from leaving out each group in turn; infinite if one is vital."""
        counts = self.counts[:, None] - grouping.sizes  # what remains, shape (2, groups)
        if counts.min() < 2:
            return math.inf
        means = -grouping.totals(self.absent, self.present) / counts  # deviations sum to zero
        all_squares = (self.variances * (self.counts - 1))[:, None]
        squares = all_squares - grouping.totals(self.absent**2, self.present**2)
        variances = np.maximum(squares - counts * means**2, 0) / (counts - 1)
        replicates = _d_prime(self.gap + means[1] - means[0], variances)
        with np.errstate(over="ignore", invalid="ignore"):
            variance = float((grouping.count - 1) * replicates.var())
        return variance if math.isfinite(variance) else math.inf


def _d_prime(gap: np.float64 | Floats, variances: Floats) -> Floats:
    """The definition. `variances` has the two classes along its first axis."""
    with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
        return np.asarray(gap / np.sqrt(variances.mean(axis=0)))


def _noncentral_interval(d_prime: float, moments: _Moments) -> Interval:
    """Treat d′ / unit as a noncentral t, which is exact for equal Gaussian classes.

    With unequal counts, the spread in d′ and the error of the gap have different degrees of
    freedom. The t takes the first, and the unit is widened for the second, so that the interval
    excludes zero just when Welch's test does.
    """
    counts, variances = moments.counts, moments.variances
    mean_variances = variances / counts
    unit = math.sqrt(mean_variances.sum() / variances.mean())
    if counts[0] == counts[1]:
        freedom = float(counts.sum()) - 2
    else:
        freedom, welch_freedom = (
            satterthwaite(parts.sum(), *zip(parts, counts - 1, strict=True))
            for parts in (variances, mean_variances)
        )
        unit *= critical_value(welch_freedom) / critical_value(freedom)
    return _limits(d_prime, unit, freedom)


def _paired_interval(d_prime: float, moments: _Moments, pairs: Grouping) -> Interval:
    """The same for pairs, whose correlation narrows the gap's error but leaves less to tell the
    spread. It excludes zero just when the paired t-test does, and is exact for shared noise.
    """
    absent, present = pairs.totals(moments.absent, moments.present)
    covariance, count = np.cov(absent, present), pairs.count
    # Satterthwaite's count for the mean of two correlated variances.
    freedom = float((count - 1) * np.trace(covariance) ** 2 / np.sum(covariance**2))
    unit = math.sqrt(np.var(present - absent, ddof=1) / count / moments.variances.mean())
    unit *= critical_value(count - 1) / critical_value(freedom)
    return _limits(d_prime, max(unit, 1e-12 * abs(d_prime), math.ulp(0)), freedom)


def _limits(d_prime: float, unit: float, freedom: float) -> Interval:
    t = d_prime / unit
    return -unit * _upper_noncentrality(-t, freedom), unit * _upper_noncentrality(t, freedom)


def _upper_noncentrality(t: float, freedom: float) -> float:
    """The noncentrality at which the distribution function at `t` falls to `TAIL`.

    It is the upper `TAIL` point of tS + Z, with S = sqrt(χ² / freedom) and Z normal. Adding the
    two terms' margins in quadrature brackets it, and is all that a large t needs.
    """
    from scipy.special import chdtri, nctdtr

    median, extreme = (
        t * math.sqrt(chdtri(freedom, above) / freedom)
        for above in (0.5, TAIL if t > 0 else 1 - TAIL)
    )
    near = median + math.hypot(extreme - median, critical_value(math.inf))
    if abs(t) > _LARGE_T:
        return near
    return root(lambda shift: nctdtr(freedom, shift, t) - TAIL, near - 1, near + 1)
