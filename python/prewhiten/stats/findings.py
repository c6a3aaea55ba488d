"""Figures of merit arranged as tables, the same for a terminal, a notebook and the report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from prewhiten.display import Curve, Table, curves_html, escaped, with_interval
from prewhiten.stats.comparison import Comparison
from prewhiten.stats.summary import Roc
from prewhiten.stats.uncertainty import Interval

__all__ = ["IDEAL_NOTE", "Findings", "Panel"]

IDEAL_NOTE = (
    "Ideally trained d' is not held out: it uses all the images, as if training were perfect. "
    "It reads high with few cases for the channels, so go by its interval."
)
_OFF_CENTRE_NOTE = (
    "An estimate lies off the centre of its interval, or on a limit, because it also compares "
    "scores of one group. Intervals and p-values leave those pairs out, so go by them."
)
_VISIBLE_SHIFT = 0.01  # of a difference in AUC, from the middle of its interval


@dataclass(frozen=True)
class Panel:
    """Observers that scored the same cases in one region, by name.

    Attributes
    ----------
    title
        Names the region. It is empty for whole images, and for bare scores.
    ideally_trained
        d′ and its interval, for the observers that have one.
    """

    title: str
    results: Mapping[str, Roc]
    comparisons: Sequence[Comparison] = ()
    ideally_trained: Mapping[str, tuple[float, Interval]] = field(default_factory=dict)

    def curves(self) -> list[Curve]:
        return [
            Curve(name, one.auc, one.false_positive_fraction, one.true_positive_fraction)
            for name, one in self.results.items()
        ]

    def is_off_centre(self) -> bool:
        """Whether pairs within groups have visibly moved an estimate within its interval."""
        results = self.results.values()
        if all(one.group_count == one.absent_count + one.present_count for one in results):
            return False
        shown = [np.round([one.auc, *one.auc_interval], 3) for one in results]
        return any(0 < auc < 1 and auc in limits for auc, *limits in shown) or any(
            abs(one.auc_difference - sum(one.interval) / 2) >= _VISIBLE_SHIFT
            or one.auc_difference in one.interval
            for one in self.comparisons
            if max(map(abs, one.interval)) < 1  # else it was cut off at the end of the scale
        )


@dataclass(frozen=True)
class Findings:
    """A panel for each region, and the sentences that must be read with them."""

    panels: Sequence[Panel]
    cautions: Sequence[str] = ()

    @property
    def first(self) -> Roc:
        """Any result, for the counts and the false-alarm rate that all share."""
        return next(iter(self.panels[0].results.values()))

    def figures(self) -> Table:
        header = ("Observer", "AUC", "Error", "d'", "Threshold", "Detection rate")
        shown = len(header) - 2 * (self.first.threshold is None)
        parts = {
            panel.title: [_figures(*named)[:shown] for named in panel.results.items()]
            for panel in self.panels
        }
        return Table(header[:shown], parts)

    def ideally_trained(self) -> Table:
        parts = {
            panel.title: [
                (name, with_interval(*figure, 2)) for name, figure in panel.ideally_trained.items()
            ]
            for panel in self.panels
            if panel.ideally_trained
        }
        return Table(("Observer", "d', ideally trained"), parts)

    def comparisons(self) -> Table:
        parts = {
            panel.title: [
                (
                    f"{one.first} - {one.second}",
                    with_interval(one.auc_difference, one.interval, 3),
                    f"{one.p_value:.2g}".replace("nan", "-"),
                )
                for one in panel.comparisons
            ]
            for panel in self.panels
            if panel.comparisons
        }
        return Table(("Paired comparison", "AUC difference", "p"), parts)

    def notes(self) -> list[str]:
        """What the columns of the figures mean."""
        first = self.first
        rate = f"a false-alarm rate of {first.false_alarm:g}"
        return [
            f"Intervals are 95%, from {first.group_count:,} independent groups. "
            "The error is DeLong's.",
            f"{first.absent_count:,} absent scores are too few to set a threshold for {rate}."
            if first.threshold is None
            else f"The threshold is for {rate}.",
            *[_OFF_CENTRE_NOTE] * any(panel.is_off_centre() for panel in self.panels),
        ]

    def html(self) -> str:
        """A fragment for a notebook."""
        parts = [f"<p><strong>Caution:</strong> {escaped(one)}</p>" for one in self.cautions]
        parts += [self.figures().html(), f"<p>{escaped(' '.join(self.notes()))}</p>"]
        if ideal := self.ideally_trained():
            parts += [ideal.html(), f"<p>{escaped(IDEAL_NOTE)}</p>"]
        if paired := self.comparisons():
            parts.append(paired.html())
        parts.append('<div style="display:flex;flex-wrap:wrap;gap:1em">')
        parts += [
            f"<div><div>{escaped(panel.title)}</div>{curves_html(panel.curves())}</div>"
            for panel in self.panels
        ]
        parts.append("</div>")
        return "\n".join(["<div>", *parts, "</div>"])


def _figures(name: str, result: Roc) -> tuple[str, ...]:
    return (
        name,
        with_interval(result.auc, result.auc_interval, 3),
        f"{result.auc_error:.4f}".replace("nan", "-"),
        with_interval(result.d_prime, result.d_prime_interval, 2),
        "-" if result.threshold is None else f"{result.threshold:.8g}",
        with_interval(result.detection_rate, result.detection_rate_interval, 3),
    )
