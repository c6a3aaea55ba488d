"""Both classes ranked together: the ROC curve, and which class wins each pair of scores."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from prewhiten.arrays import Floats, Indices

__all__ = ["Ranking"]


@dataclass(frozen=True, eq=False)
class Ranking:
    """Each score's rank, from 0 to `count` - 1. Equal scores share one, and none is skipped."""

    absent: Indices
    present: Indices
    count: int

    @classmethod
    def of(cls, absent: Floats | Indices, present: Floats | Indices) -> Self:
        """Rank two classes of scores."""
        distinct, ranks = np.unique(np.concatenate([absent, present]), return_inverse=True)
        return cls(ranks[: absent.size], ranks[absent.size :], distinct.size)

    def curve(self) -> tuple[Floats, Floats]:
        """The false- and true-positive fractions as the threshold falls past each rank."""
        absent, present = (
            np.append(0.0, tally[::-1].cumsum() / ranks.size)
            for tally, ranks in zip(self._tallies, (self.absent, self.present), strict=True)
        )
        return absent, present

    def wins(self) -> tuple[Floats, Floats]:
        """For each absent and each present score, how many of its pairs the present score wins.

        A tie is half a win, so the values and their sums are exact.
        """
        absent, present = self._tallies
        present_above = self.present.size - present.cumsum() + present / 2
        absent_below = absent.cumsum() - absent / 2
        return present_above[self.absent], absent_below[self.present]

    @cached_property
    def _tallies(self) -> list[Indices]:
        """How many scores of each class have each rank."""
        return [np.bincount(ranks, minlength=self.count) for ranks in (self.absent, self.present)]
