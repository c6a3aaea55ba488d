"""Holding cases out, so that no group has cases on both sides."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from prewhiten.arrays import Indices
from prewhiten.stats.labels import Groups, design_from_labels

__all__ = ["CaseGroups"]


@dataclass(frozen=True, eq=False)
class CaseGroups:
    """The group of each absent and each present case, numbered in order of first appearance."""

    absent: Indices
    present: Indices

    @classmethod
    def of(cls, absent_count: int, present_count: int, labels: Groups | None) -> Self:
        """Without labels, equally long classes are paired by index, and others are independent."""
        if labels is None and absent_count == present_count:
            labels = range(absent_count)
        groups = design_from_labels(absent_count, present_count, labels, None).groups
        assert groups.absent is not None
        return cls(groups.absent, groups.present)

    def training_masks(self, fraction: float) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Mark the absent and the present cases of the first `fraction` of the groups.

        A contiguous run keeps correlated neighbours together. Groups that hold one class, the
        other or both are divided separately, so that each side gets its share of each class.
        """
        kinds = self._kinds()
        training = np.concatenate([kind[: int(fraction * len(kind) + 0.5)] for kind in kinds])
        return np.isin(self.absent, training), np.isin(self.present, training)

    def folds(self, count: int) -> tuple[Indices, Indices]:
        """Deal contiguous runs of the groups to `count` folds: each absent and present case's."""
        fold = np.zeros(max(self.absent.max(), self.present.max()) + 1, np.intp)
        for kind in self._kinds():
            fold[kind] = np.arange(len(kind)) * count // max(len(kind), 1)
        return fold[self.absent], fold[self.present]

    def _kinds(self) -> list[Indices]:
        """The groups that hold both classes, only absent cases, and only present ones."""
        both = np.intersect1d(self.absent, self.present)
        return [both, np.setdiff1d(self.absent, both), np.setdiff1d(self.present, both)]
