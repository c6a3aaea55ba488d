"""`lroc`: detection in which a present case counts only if the signal was also found in place."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from prewhiten.arrays import Floats
from prewhiten.display import Curve, Table, curves_html, with_interval
from prewhiten.errors import InputError
from prewhiten.stats.area import Area
from prewhiten.stats.labels import Groups, Labels, design_from_labels
from prewhiten.stats.ranking import Ranking
from prewhiten.stats.records import json_fields
from prewhiten.stats.scores import checked_scores
from prewhiten.stats.uncertainty import Interval, critical_value, wilson_interval

__all__ = ["Lroc", "lroc"]


@dataclass(frozen=True, eq=False, repr=False)
class Lroc:
    """How well one observer both detects and places a signal.

    Attributes
    ----------
    area, area_error, area_interval
        The share of absent/present pairs in which the present case is localised and scores higher,
        with ties counted as half; its DeLong error; and its 95% interval.
    localised_fraction
        The share of present cases that were localised, whatever their scores.
    absent_count, present_count, group_count
        As in `Roc`.
    false_positive_fraction, true_localised_fraction
        The curve, from (0, 0) to (1, `localised_fraction`).
    """

    area: float
    area_error: float
    area_interval: Interval
    localised_fraction: float
    absent_count: int
    present_count: int
    group_count: int
    false_positive_fraction: Floats
    true_localised_fraction: Floats

    def to_dict(self) -> dict[str, Any]:
        """All but the curve, as strict JSON values."""
        return json_fields(self)

    def curve(self, name: str = "") -> Curve:
        return Curve(name, self.area, self.false_positive_fraction, self.true_localised_fraction)

    def __repr__(self) -> str:
        area = with_interval(self.area, self.area_interval, 4)
        return f"Lroc(area={area}, {self.localised_fraction:.1%} localised)"

    def _repr_html_(self) -> str:
        facts = {
            "LROC area [95% interval]": with_interval(self.area, self.area_interval, 3),
            "Localised": f"{self.localised_fraction:.3f}",
        }
        chart = curves_html([self.curve()], localised=True)
        return f"<div>{Table.of_facts(facts).html()}{chart}</div>"


def lroc(
    absent_scores: ArrayLike,
    present_scores: ArrayLike,
    localised: ArrayLike,
    *,
    groups: Groups | None = None,
    objects: Labels | None = None,
) -> Lroc:
    """Measure the localisation ROC of a search.

    Parameters
    ----------
    absent_scores, present_scores : shapes (m,) and (n,)
        The score of each case's likeliest place.
    localised : shape (n,)
        Whether that place was the signal's, for each present case.
    groups, objects
        As for `roc`.

    Examples
    --------
    >>> lroc([1, 2, 3, 4], [3, 5, 6, 7], [True, True, True, False]).area
    0.65625
    """
    absent = checked_scores(absent_scores, "The absent scores")
    present = checked_scores(present_scores, "The present scores")
    is_localised = _checked_flags(localised, present.size)
    design = design_from_labels(absent.size, present.size, groups, objects)

    # A miss loses every pair, as a score below all others would. So this area is an ordinary AUC.
    ranking = Ranking.of(absent, np.where(is_localised, present, -np.inf))
    area = Area.of(ranking, design)
    reached = slice(None if is_localised.all() else -1)  # no threshold admits the misses
    false_positives, true_localised = ranking.curve()
    return Lroc(
        area=area.plain.value,
        area_error=design.uncertainty(area.plain.absent, area.plain.present).error,
        area_interval=_interval(area),
        localised_fraction=float(is_localised.mean()),
        absent_count=absent.size,
        present_count=present.size,
        group_count=design.groups.count,
        false_positive_fraction=false_positives[reached],
        true_localised_fraction=true_localised[reached],
    )


def _checked_flags(given: ArrayLike, count: int) -> NDArray[np.bool_]:
    try:
        flags: Floats = np.ma.filled(np.ma.asarray(given, dtype=float), np.nan)
    except TypeError, ValueError:
        flags = np.empty(0)
    if flags.shape != (count,) or not np.isin(flags, (0, 1)).all():
        raise InputError(
            f"localised is not {count} truth values; give True or False for each present score."
        )
    return np.asarray(flags == 1)


def _interval(area: Area) -> Interval:
    """With no spread to go by, Wilson's: a case wins all its pairs or none when misses decide."""
    uncertainty = area.design.uncertainty(area.unbiased.absent, area.unbiased.present)
    if uncertainty.error > 0:
        return area.interval()
    share, value = area.unbiased.value, area.plain.value
    weight = critical_value(uncertainty.freedom) ** 2 / min(area.design.class_counts)
    low, high = wilson_interval(share, weight)
    return max(min(low, value), 0.0), min(max(high, value), 1.0)
