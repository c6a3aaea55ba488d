"""The threshold and the detection rate at a chosen false-alarm rate."""

import math
from dataclasses import dataclass
from numbers import Real

import numpy as np

from prewhiten.arrays import Floats
from prewhiten.errors import InputError
from prewhiten.stats.design import Design
from prewhiten.stats.uncertainty import Interval, Uncertainty, critical_value, wilson_interval

__all__ = ["OperatingPoint", "checked_false_alarm", "operating_point"]

# The least that can describe a tail: this many scores, and this many groups' worth of them.
_TAIL_SCORES, _TAIL_GROUPS = 10, 3


@dataclass(frozen=True)
class OperatingPoint:
    """A threshold, the fraction of present scores above it, and that fraction's interval."""

    threshold: float
    detection_rate: float
    interval: Interval


def checked_false_alarm(false_alarm: object) -> float:
    """Check a requested false-alarm rate."""
    if not (isinstance(false_alarm, Real) and 0 < float(false_alarm) < 1):
        raise InputError(
            f"The false-alarm rate is {false_alarm!r}; "
            "give a fraction above 0 and below 1, such as 0.01 for 1%."
        )
    return float(false_alarm)


def operating_point(
    absent: Floats, present: Floats, design: Design, false_alarm: float
) -> OperatingPoint | None:
    """Set the threshold, or return None if `false_alarm` allows less than one absent score.

    The rate is uncertain because the present scores are a sample, and because the threshold is.
    Each cause gives an interval, and on each side their margins a and b add as errors do:
    sqrt(a² + b² - 2ρab). ρ is positive when a group that raises the threshold also detects more.
    """
    descending = np.sort(absent)[::-1]
    if _allowed(false_alarm, absent.size) < 1:
        return None
    threshold = _threshold(descending, false_alarm)
    rate = _fraction_above(present, threshold)

    alarms, detections = _influence(absent, threshold), _influence(present, threshold)
    of_alarms = design.uncertainty(alarms, np.zeros_like(present))
    of_detections = design.uncertainty(np.zeros_like(absent), detections)
    correlation = _correlation(of_alarms, of_detections, design.uncertainty(alarms, detections))
    # With too few groups to expect one above the true threshold, the highest group sets both
    # fractions. Their errors then seem to cancel, though neither says much of the true tail.
    correlation *= min(1.0, false_alarm * design.class_counts[0])

    from_threshold = (
        _fraction_above(present, limit)
        for limit in _threshold_limits(absent, descending, design, false_alarm)
    )
    weight = _weight(present, threshold, of_detections, design.class_counts[1])
    from_sample = wilson_interval(rate, weight)
    below, above = (
        math.sqrt((a - b) ** 2 + 2 * (1 - correlation) * abs((a - rate) * (b - rate)))
        for a, b in zip(from_threshold, from_sample, strict=True)
    )
    return OperatingPoint(threshold, rate, (max(rate - below, 0.0), min(rate + above, 1.0)))


def _allowed(false_alarm: float, count: int) -> int:
    """floor(P m), nudged because 0.29 * 100 is just under 29 in binary."""
    return min(math.floor(false_alarm * count * (1 + 1e-14)), count - 1)


def _threshold(descending: Floats, false_alarm: float) -> float:
    return float(descending[_allowed(false_alarm, descending.size)])


def _fraction_above(scores: Floats, threshold: float) -> float:
    return int(np.count_nonzero(scores > threshold)) / scores.size


def _influence(scores: Floats, threshold: float) -> Floats:
    """What each score adds to the error of the fraction above `threshold`."""
    influence: Floats = (scores > threshold) - _fraction_above(scores, threshold)
    return influence / scores.size


def _correlation(first: Uncertainty, second: Uncertainty, of_sum: Uncertainty) -> float:
    if first.error == 0 or second.error == 0:
        return 0.0
    covariance = (of_sum.error**2 - first.error**2 - second.error**2) / 2
    return min(max(covariance / (first.error * second.error), -1.0), 1.0)


def _weight(scores: Floats, threshold: float, uncertainty: Uncertainty, cases: int) -> float:
    """critical² / n, where n independent scores would fix the fraction above as well as these.

    n is at most the number of scores. If all fall on one side, it is the independent `cases`.
    """
    fraction = _fraction_above(scores, threshold)
    if fraction in (0, 1):
        inverse_count = 1 / cases
    else:
        inverse_count = max(uncertainty.error**2 / (fraction * (1 - fraction)), 1 / scores.size)
    return critical_value(uncertainty.freedom) ** 2 * inverse_count


def _threshold_limits(
    absent: Floats, descending: Floats, design: Design, false_alarm: float
) -> Interval:
    """The strictest and the loosest value that the true threshold may have (Woodruff 1952).

    They are the thresholds for `false_alarm` less and plus its sampling margin. If the margin is
    the larger, the strict limit lies beyond every score, and an exponential tail places it.
    """
    # Rare alarms may all come from one group, so their clustering is measured on a wider tail.
    cases = design.class_counts[0]
    enough = min(max(_TAIL_SCORES / absent.size, _TAIL_GROUPS / cases), 0.5)
    base = _threshold(descending, max(false_alarm, enough))
    of_tail = design.uncertainty(_influence(absent, base), np.zeros(design.groups.present.size))
    margin = math.sqrt(_weight(absent, base, of_tail, cases) * false_alarm * (1 - false_alarm))

    strictest = _threshold(descending, max(false_alarm - margin, 0.0))
    if margin > false_alarm and (tail := absent[absent > base].tolist()):
        mean_excess = sum((score - base) / len(tail) for score in tail)
        strictest += mean_excess * 2 * math.log(margin / false_alarm)
    half_score = 0.5 / absent.size  # the continuity correction
    return strictest, _threshold(descending, false_alarm + margin + half_score)
