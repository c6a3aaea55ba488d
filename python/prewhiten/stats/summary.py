"""`roc`: every figure of merit for one observer's scores."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from prewhiten.arrays import Floats
from prewhiten.display import Curve, Table, curves_html, with_interval
from prewhiten.stats.area import Area
from prewhiten.stats.detectability import detectability, unbiased_d_prime
from prewhiten.stats.labels import Groups, Labels, design_from_labels
from prewhiten.stats.operating_point import checked_false_alarm, operating_point
from prewhiten.stats.ranking import Ranking
from prewhiten.stats.records import json_fields
from prewhiten.stats.scores import checked_scores
from prewhiten.stats.uncertainty import Interval

__all__ = ["Roc", "roc"]


@dataclass(frozen=True, eq=False, repr=False)
class Roc:
    """How well one observer separates the classes. Intervals are 95%, as (low, high).

    Attributes
    ----------
    auc, auc_error, auc_interval
        The Mann-Whitney area, with ties counted as half, and DeLong's standard error, in its
        clustered form if there are groups. An area below 0.5 is not flipped.
    d_prime, d_prime_interval
        The SNR, (mean₁ - mean₀) / sqrt((var₀ + var₁) / 2). Not finite if neither class varies.
    unbiased_d_prime
        Without the upward bias of a small sample, for independent Gaussian scores; else None.
    false_alarm
        The false-alarm rate that was asked for.
    threshold, detection_rate, detection_rate_interval
        A case is called present if its score exceeds `threshold`. All three are None if there
        are fewer than 1 / `false_alarm` absent scores.
    absent_count, present_count
        The number of scores in each class.
    group_count, object_count
        The number of independent groups (of scores, without groups), and of objects if they vary.
    false_positive_fraction, true_positive_fraction : shape (distinct scores + 1,)
        The curve, from (0, 0) to (1, 1). A tie between the classes gives a diagonal segment.
    """

    auc: float
    auc_error: float
    auc_interval: Interval
    d_prime: float
    d_prime_interval: Interval
    unbiased_d_prime: float | None
    false_alarm: float
    threshold: float | None
    detection_rate: float | None
    detection_rate_interval: Interval | None
    absent_count: int
    present_count: int
    group_count: int
    object_count: int | None
    false_positive_fraction: Floats
    true_positive_fraction: Floats

    def to_dict(self) -> dict[str, Any]:
        """All but the curve, as strict JSON values: None stands for undefined or infinite."""
        return json_fields(self)

    def __repr__(self) -> str:
        return (
            "Roc(auc={:.4f} [{:.4f}, {:.4f}], ".format(self.auc, *self.auc_interval)
            + "d_prime={:.3g} [{:.3g}, {:.3g}], ".format(self.d_prime, *self.d_prime_interval)
            + f"{self.absent_count} + {self.present_count} scores in {self.group_count} groups)"
        )

    def _repr_html_(self) -> str:
        facts = {
            "AUC [95% interval]": with_interval(self.auc, self.auc_interval, 3),
            "d'": with_interval(self.d_prime, self.d_prime_interval, 2),
            "Scores": f"{self.absent_count:,} + {self.present_count:,}",
            "Independent groups": f"{self.group_count:,}",
        }
        if self.threshold is not None:
            facts |= {
                "False-alarm rate": f"{self.false_alarm:g}",
                "Threshold": f"{self.threshold:.8g}",
                "Detection rate": with_interval(
                    self.detection_rate, self.detection_rate_interval, 3
                ),
            }
        curve = Curve("", self.auc, self.false_positive_fraction, self.true_positive_fraction)
        return f"<div>{Table.of_facts(facts).html()}{curves_html([curve])}</div>"


def roc(
    absent_scores: ArrayLike,
    present_scores: ArrayLike,
    *,
    groups: Groups | None = None,
    objects: Labels | None = None,
    false_alarm: float = 0.01,
) -> Roc:
    """Measure how well scores separate signal-absent from signal-present cases.

    Parameters
    ----------
    absent_scores, present_scores : shapes (m,) and (n,)
        Finite scores, at least two of each. A higher score means a likelier signal.
    groups
        Scores that share a label, such as their atmosphere, count once in every interval. Give a
        label for each absent/present pair (m = n), one for each score (absent first), or a tuple
        ``(absent_labels, present_labels)``. By default the scores are independent.
    objects : shape (n,)
        The object in each present case, when the objects are themselves a random sample.
    false_alarm
        The fraction of absent scores that may exceed the threshold.

    Examples
    --------
    >>> roc([1, 2, 3, 4], [3, 5, 6, 7], false_alarm=0.25).detection_rate
    0.75
    """
    absent = checked_scores(absent_scores, "The absent scores")
    present = checked_scores(present_scores, "The present scores")
    false_alarm = checked_false_alarm(false_alarm)
    design = design_from_labels(absent.size, present.size, groups, objects)

    ranking = Ranking.of(absent, present)
    false_positive_fraction, true_positive_fraction = ranking.curve()
    area = Area.of(ranking, design)
    d_prime, d_prime_interval = detectability(absent, present, design)
    point = operating_point(absent, present, design, false_alarm)
    return Roc(
        auc=area.plain.value,
        auc_error=design.uncertainty(area.plain.absent, area.plain.present).error,
        auc_interval=area.interval(),
        d_prime=d_prime,
        d_prime_interval=d_prime_interval,
        unbiased_d_prime=unbiased_d_prime(absent, present) if design.independent else None,
        false_alarm=false_alarm,
        threshold=point.threshold if point else None,
        detection_rate=point.detection_rate if point else None,
        detection_rate_interval=point.interval if point else None,
        absent_count=absent.size,
        present_count=present.size,
        group_count=design.groups.count,
        object_count=design.objects.count if design.objects else None,
        false_positive_fraction=false_positive_fraction,
        true_positive_fraction=true_positive_fraction,
    )
