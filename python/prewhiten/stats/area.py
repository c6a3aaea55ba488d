"""The area under the ROC curve, its error and its interval."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from prewhiten.arrays import Floats
from prewhiten.stats.design import Design, Grouping
from prewhiten.stats.ranking import Ranking
from prewhiten.stats.roots import root
from prewhiten.stats.uncertainty import Interval, critical_value

__all__ = ["Area", "Estimate"]


@dataclass(frozen=True, eq=False)
class Estimate:
    """A value, and what each absent and each present score adds to its error."""

    value: float
    absent: Floats
    present: Floats

    def __sub__(self, other: Estimate) -> Estimate:
        return Estimate(
            self.value - other.value, self.absent - other.absent, self.present - other.present
        )


@dataclass(frozen=True, eq=False)
class Area:
    """One observer's AUC: the fraction of absent/present pairs that the present score wins.

    Attributes
    ----------
    plain
        Over all pairs, with the influence values of DeLong et al. (1988). This is reported.
    unbiased
        Over pairs from different groups, with jackknife influence values. Intervals rest on this,
        because two scores that share noise are easier to order than two independent ones.
        It equals `plain` when there are no groups.
    """

    plain: Estimate
    unbiased: Estimate
    design: Design

    @classmethod
    def of(cls, ranking: Ranking, design: Design) -> Self:
        """Estimate the area from ranked scores."""
        wins = absent_wins, present_wins = ranking.wins()
        pairs = absent_wins.size * present_wins.size
        plain = Estimate(float(present_wins.sum()) / pairs, *((w - w.mean()) / pairs for w in wins))
        unbiased = _between_groups(ranking, wins, design.groups) if design.grouped else plain
        return cls(plain, unbiased, design)

    def interval(self) -> Interval:
        """The logit interval about `unbiased`, stretched if need be to include `plain`."""
        from scipy.special import expit, logit

        centre = self.unbiased.value
        uncertainty = self.design.uncertainty(self.unbiased.absent, self.unbiased.present)
        if uncertainty.error > 0:
            margin = uncertainty.margin / (centre * (1 - centre))
            low, high = float(expit(logit(centre) - margin)), float(expit(logit(centre) + margin))
        else:
            absent, present = self.design.class_counts
            critical = critical_value(uncertainty.freedom)
            low = _score_limit(centre, absent, present, critical)
            high = 1 - _score_limit(1 - centre, present, absent, critical)  # classes exchanged
        return min(low, self.plain.value), max(high, self.plain.value)


def _between_groups(ranking: Ranking, wins: tuple[Floats, Floats], groups: Grouping) -> Estimate:
    """The area A = W / P over the P pairs that span two groups.

    Leaving out a group with W_g wins in P_g such pairs lowers A by (W_g - A P_g) / (P - P_g).
    """
    assert groups.absent is not None
    members = groups.absent, groups.present
    sizes = absent_sizes, present_sizes = groups.sizes
    # Ranked by group first, a pair in one group keeps its order and any other goes by its groups.
    absent_keys = groups.absent * ranking.count + ranking.absent
    present_keys = groups.present * ranking.count + ranking.present
    absent_regrouped, present_regrouped = Ranking.of(absent_keys, present_keys).wins()
    present_later = present_sizes.sum() - present_sizes.cumsum()
    absent_earlier = absent_sizes.cumsum() - absent_sizes
    outside_wins = (
        wins[0] - (absent_regrouped - present_later[groups.absent]),
        wins[1] - (present_regrouped - absent_earlier[groups.present]),
    )
    rivals = (sizes.sum(axis=1, keepdims=True) - sizes)[::-1]  # the other class, in other groups
    pairs = (absent_sizes * rivals[0]).sum()
    area = float(outside_wins[1].sum() / pairs)
    remaining = pairs - (sizes * rivals).sum(axis=0)
    remaining[remaining == 0] = np.inf  # a group that is in every pair has W_g = A P_g
    # (G - 1) / G makes the variance of these values the jackknife's.
    influence = (
        (won - area * rival[group]) / remaining[group] * (count - 1) / count
        for won, rival, group, count in zip(
            outside_wins, rivals, members, groups.class_counts, strict=True
        )
    )
    return Estimate(area, *influence)


def _score_limit(auc: float, absent: int, present: int, critical: float) -> float:
    """The lowest true area A from which `auc` lies no more than `critical` errors away.

    The error is Hanley and McNeil's (1982), which needs only A and the number of cases.
    """

    def overshoot(a: float) -> float:
        shared = (present - 1) * (1 - a) / (2 - a) + (absent - 1) * a / (1 + a)
        return auc - a - critical * math.sqrt(a * (1 - a) * (1 + shared) / (absent * present))

    if auc == 0:
        return 0.0
    # The bracket stops short of `auc`, since A = 1 is a second root when `auc` is 1.
    return root(overshoot, 0.0, math.nextafter(auc, 0.0))
