"""What an evaluation found."""

from dataclasses import dataclass
from typing import Any

from prewhiten.arrays import Floats, Indices
from prewhiten.display import Table, escaped, with_interval
from prewhiten.observers import Observer
from prewhiten.stats import Comparison, Lroc, Roc, cautions
from prewhiten.stats.channelized import IdealFigure
from prewhiten.stats.findings import Findings, Panel

__all__ = ["Evaluation", "RegionComparison", "Result"]


@dataclass(frozen=True, eq=False, repr=False)
class Result(Roc):
    """One observer's held-out figures in one region: the fields of Roc, and where they came from.

    The threshold belongs to `fitted`, the observer as trained for this evaluation. `dataset` names
    the reconstruction, if two were compared. `ideally_trained` is for fixed channels on measured
    images; it comes from all the cases, and is the one figure that is not held out. `lroc` is that
    of the search over whole images, if one was asked for.
    """

    observer: str
    roi: str | None
    fitted: Observer
    absent_scores: Floats
    present_scores: Floats
    dataset: str | None = None
    ideally_trained: IdealFigure | None = None
    lroc: Lroc | None = None

    def to_dict(self) -> dict[str, Any]:
        figures = super().to_dict()
        del figures["fitted"], figures["lroc"]
        if self.lroc:
            figures["lroc"] = self.lroc.to_dict()
        figures["ideally_trained"] = self.ideally_trained and self.ideally_trained.to_dict()
        made = {key: self.fitted.provenance[key] for key in ("settings", "choice")}
        return {"observer": self.observer, "roi": self.roi} | figures | made

    @property
    def name(self) -> str:
        """What the comparisons within its region call it."""
        return f"{self.observer} on {self.dataset}" if self.dataset else self.observer

    @property
    def label(self) -> str:
        return f"{self.name} in {self.roi}" if self.roi else self.name

    def __repr__(self) -> str:
        return f"{self.label}: {super().__repr__()}"

    def _repr_html_(self) -> str:
        return Findings([_panel([self], [])], cautions(self)).html()


@dataclass(frozen=True)
class RegionComparison(Comparison):
    """Two observers, or two reconstructions, compared in one region."""

    roi: str | None


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """Held-out results for each region and observer, and paired comparisons within each region.

    Attributes
    ----------
    groups, objects
        The labels of the scores, as `roc` takes them.
    method
        The shapes that were read, trained on and tested on, and the settings.
    image
        The mean of some present training images, whole, to show the regions on.
    difference
        The mean of some present images less that of the absent ones, likewise.
    """

    results: list[Result]
    comparisons: list[RegionComparison]
    groups: tuple[Indices, Indices]
    objects: Indices | None
    method: dict[str, Any]
    image: Floats
    difference: Floats

    def to_dict(self) -> dict[str, Any]:
        """The figures and the method, as strict JSON values."""
        return {
            "results": [result.to_dict() for result in self.results],
            "comparisons": [comparison.to_dict() for comparison in self.comparisons],
            **self.method,
        }

    def findings(self) -> Findings:
        """The figures arranged for showing, region by region."""
        panels = [
            _panel(
                [one for one in self.results if one.roi == roi],
                [one for one in self.comparisons if one.roi == roi],
            )
            for roi in dict.fromkeys(one.roi for one in self.results)
        ]
        return Findings(panels, self.method["cautions"])

    def localisation(self) -> tuple[Table, str]:
        """The LROC figures, and how to read them. Both are empty if nothing was searched."""
        parts: dict[str, list[tuple[str, ...]]] = {}
        for one in self.results:
            if found := one.lroc:
                area = with_interval(found.area, found.area_interval, 3)
                row = one.name, area, f"{found.area_error:.4f}", f"{found.localised_fraction:.3f}"
                parts.setdefault(f"Region {one.roi}", []).append(row)
        table = Table(("Observer", "LROC area", "Error", "Localised"), parts)
        if not table:
            return table, ""
        return table, (
            "For LROC, each template searched the whole image. A present case is localised if its "
            f"best place is within {self.method['localize']:g} pixels of the region's."
        )

    def __repr__(self) -> str:
        return "\n".join(map(repr, self.results))

    def _repr_html_(self) -> str:
        table, note = self.localisation()
        return self.findings().html() + (f"{table.html()}<p>{escaped(note)}</p>" if table else "")


def _panel(results: list[Result], comparisons: list[RegionComparison]) -> Panel:
    """The results of one region."""
    roi = results[0].roi
    ideal = {
        one.name: (figure.d_prime, figure.interval)
        for one in results
        if (figure := one.ideally_trained)
    }
    named = {one.name: one for one in results}
    return Panel(f"Region {roi}" if roi else "", named, comparisons, ideal)
