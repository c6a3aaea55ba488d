"""`compare`: paired differences of AUC between observers that scored the same cases."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

from numpy.typing import ArrayLike

from prewhiten.arrays import Floats
from prewhiten.errors import InputError
from prewhiten.stats.area import Area
from prewhiten.stats.labels import Groups, Labels, design_from_labels
from prewhiten.stats.ranking import Ranking
from prewhiten.stats.records import json_fields
from prewhiten.stats.scores import checked_scores
from prewhiten.stats.uncertainty import Interval, critical_value

__all__ = ["Comparison", "compare"]


@dataclass(frozen=True)
class Comparison:
    """The AUC of `first` minus that of `second`, with its standard error and 95% interval.

    `p_value` is two-sided, and is not adjusted for the number of comparisons.
    """

    first: str
    second: str
    auc_difference: float
    error: float
    interval: Interval
    p_value: float

    def to_dict(self) -> dict[str, Any]:
        """The fields as strict JSON values."""
        return json_fields(self)


def compare(
    scores: Mapping[str, tuple[ArrayLike, ArrayLike]],
    *,
    groups: Groups | None = None,
    objects: Labels | None = None,
) -> list[Comparison]:
    """Compare each pair of observers, in the order given, by DeLong's paired test.

    Parameters
    ----------
    scores
        Each observer's ``(absent, present)`` scores, for the same cases in the same order.
    groups, objects
        As for `roc`.
    """
    if not isinstance(scores, Mapping):
        raise InputError(
            f"scores is a {type(scores).__name__}; give a dict of name: (absent, present)."
        )
    checked = {name: _checked(name, classes) for name, classes in scores.items()}
    counts = {name: (absent.size, present.size) for name, (absent, present) in checked.items()}
    if not counts:
        return []
    if len(set(counts.values())) > 1:
        listed = ", ".join(f"{name!r} has {m} + {n}" for name, (m, n) in counts.items())
        raise InputError(
            f"The numbers of scores differ: {listed}; score the same cases with every observer."
        )
    design = design_from_labels(*next(iter(counts.values())), groups, objects)
    if len(checked) == 1:
        return []
    areas = {name: Area.of(Ranking.of(*classes), design) for name, classes in checked.items()}
    return [_comparison(a, areas[a], b, areas[b]) for a, b in combinations(areas, 2)]


def _checked(name: str, classes: tuple[ArrayLike, ArrayLike]) -> tuple[Floats, Floats]:
    try:
        absent, present = classes
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The scores of {name!r} are not a pair ({error}); give (absent, present)."
        ) from error
    return (
        checked_scores(absent, f"The absent scores of {name!r}"),
        checked_scores(present, f"The present scores of {name!r}"),
    )


def _comparison(first_name: str, first: Area, second_name: str, second: Area) -> Comparison:
    plain, unbiased = first.plain - second.plain, first.unbiased - second.unbiased
    uncertainty = first.design.uncertainty(unbiased.absent, unbiased.present)
    if uncertainty.error == 0:
        # These cases say nothing of how the difference varies, as when both areas are 1.
        # Treat the two areas as independent, which errs on the wide side.
        margin = math.hypot(_longer_margin(first), _longer_margin(second))
        uncertainty = replace(uncertainty, error=margin / critical_value(uncertainty.freedom))
    low = max(unbiased.value - uncertainty.margin, -1.0)
    high = min(unbiased.value + uncertainty.margin, 1.0)
    return Comparison(
        first=first_name,
        second=second_name,
        auc_difference=plain.value,
        error=first.design.uncertainty(plain.absent, plain.present).error,
        interval=(min(low, plain.value), max(high, plain.value)),
        p_value=uncertainty.p_value(unbiased.value),
    )


def _longer_margin(area: Area) -> float:
    return max(abs(limit - area.unbiased.value) for limit in area.interval())
