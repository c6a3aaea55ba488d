"""Which scores depend on each other, and the standard errors that follow from that."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from prewhiten.arrays import Floats, Indices
from prewhiten.stats.uncertainty import Uncertainty, satterthwaite

__all__ = ["Design", "Grouping"]

# Influence values belong to fractions, which have no unit. An error below this is what rounding
# leaves when they cancel exactly.
_ROUNDING = 1e-13


@dataclass(frozen=True, eq=False)
class Grouping:
    """The group, from 0 to `count` - 1, of each score. Objects leave the absent class out."""

    absent: Indices | None
    present: Indices
    count: int

    def totals(self, absent: Floats | None = None, present: Floats | None = None) -> Floats:
        """Sum a value for each score, 1 by default, by class and group: shape (2, count)."""
        totals = np.zeros((2, self.count))
        if self.absent is not None:
            totals[0] = np.bincount(self.absent, absent, self.count)
        totals[1] = np.bincount(self.present, present, self.count)
        return totals

    @cached_property
    def sizes(self) -> Floats:
        """The number of scores by class and group: shape (2, count)."""
        return self.totals()

    @cached_property
    def class_counts(self) -> tuple[int, int]:
        """How many groups hold absent scores, and how many hold present ones."""
        return int(np.count_nonzero(self.sizes[0])), int(np.count_nonzero(self.sizes[1]))

    @cached_property
    def freedom(self) -> float:
        """One less than the groups of the poorer class, counted as (Σ size)² / Σ size²."""
        count = min(size.sum() ** 2 / (size**2).sum() for size in self.sizes if size.any())
        return max(float(count) - 1, 1.0)

    def variance(self, absent: Floats, present: Floats) -> float:
        """The variance of a sum of centred influence values (Obuchowski 1997).

        A class with G groups is scaled by sqrt(G / (G - 1)), which makes this DeLong's variance
        when each score is a group of its own.
        """
        scales = [math.sqrt(count / (count - 1)) if count else 0.0 for count in self.class_counts]
        if self.absent is not None and self.count == len(absent) + len(present):
            terms = [*zip(scales, (absent, present), strict=True)]  # no group holds two scores
        else:
            terms = [(1.0, np.einsum("c,cg->g", scales, self.totals(absent, present)))]
        variance = sum(scale**2 * float(np.einsum("i,i", one, one)) for scale, one in terms)
        return variance if variance > _ROUNDING**2 else 0.0


@dataclass(frozen=True, eq=False)
class Design:
    """The groups of a study, and the objects that are crossed with them.

    Unless `grouped`, each score is a group of its own in `groups`.
    """

    groups: Grouping
    objects: Grouping | None
    grouped: bool

    @property
    def independent(self) -> bool:
        """Whether no score shares anything with another."""
        return not self.grouped and self.objects is None

    @property
    def paired(self) -> bool:
        """Whether each group is one absent and one present score, and no more is shared."""
        return self.objects is None and bool((self.groups.sizes == 1).all())

    @property
    def class_counts(self) -> tuple[int, int]:
        """The fewest independent cases that the absent and the present class can amount to."""
        absent, present = self.groups.class_counts
        return absent, min(present, self.objects.count) if self.objects else present

    def uncertainty(self, absent: Floats, present: Floats) -> Uncertainty:
        """The uncertainty of a statistic whose error is the sum of these influence values."""
        return self.combine(lambda grouping: grouping.variance(absent, present))

    def combine(self, variance_over: Callable[[Grouping], float]) -> Uncertainty:
        """Add the variance between objects to that between groups.

        Both include the variance between cells (one group and one object), so it is taken away
        once: V = V_groups + max(V_objects - V_cells, 0).
        """
        variance = variance_over(self.groups)
        freedom = self.groups.freedom if self.grouped else math.inf
        if self.objects is not None:
            between_objects = variance_over(self.objects)
            excess = between_objects - variance_over(self._cells(self.objects))
            if math.isinf(between_objects):
                variance = math.inf
            elif excess > 0 and math.isfinite(variance):
                terms = (variance, freedom), (between_objects, self.objects.freedom)
                variance += excess
                freedom = max(satterthwaite(variance, *terms), min(freedom, self.objects.freedom))
        return Uncertainty(math.sqrt(variance), freedom)

    def _cells(self, objects: Grouping) -> Grouping:
        pairs = self.groups.present * objects.count + objects.present
        cells, cell_of_score = np.unique(pairs, return_inverse=True)
        return Grouping(None, cell_of_score, cells.size)
