"""Dividing the cases into a training set and a test set that shares nothing with it."""

import os
from dataclasses import dataclass, replace
from itertools import product
from numbers import Real
from typing import NamedTuple, Self

import numpy as np

from prewhiten.errors import InputError
from prewhiten.io.ensemble import Ensemble
from prewhiten.io.region import Region
from prewhiten.io.tables import read_labels
from prewhiten.observers.scoring import score_cases
from prewhiten.parallel import Team
from prewhiten.stats.labels import Groups
from prewhiten.stats.splits import CaseGroups

__all__ = ["Classes", "GroupSource", "Holdout"]

GroupSource = Groups | str | os.PathLike[str]

_TELLING_PIXELS = 16  # images with fewer nonzero pixels, of a few photons, repeat by chance


class Classes(NamedTuple):
    absent: Ensemble
    present: Ensemble


@dataclass(frozen=True, eq=False)
class Holdout:
    training: Classes
    test: Classes
    groups: CaseGroups  # of the test cases
    training_groups: CaseGroups | None = None

    @classmethod
    def given(cls, training: Classes, test: Classes, labels: GroupSource | None) -> Self:
        if test.absent.case_shape != training.absent.case_shape:
            raise InputError(
                f"{test.absent.name} holds {test.absent}, but {training.absent.name} holds "
                f"{training.absent}. Test on cases of the same shape."
            )
        return cls(training, test, _groups_of(test, labels))

    @classmethod
    def split(cls, cases: Classes, labels: GroupSource | None, fraction: float) -> Self:
        """Train on the first `fraction` of the groups, and of the objects if they vary."""
        if not (isinstance(fraction, Real) and 0 < fraction < 1):
            raise InputError(f"The training fraction is {fraction!r}; give one between 0 and 1.")
        (absent, present), groups = cases, _groups_of(cases, labels)
        absent_trains, present_trains = groups.training_masks(fraction)
        held = CaseGroups(groups.absent[~absent_trains], groups.present[~present_trains])
        for ensemble, trains, tested in (
            (absent, absent_trains, held.absent),
            (present, present_trains, held.present),
        ):
            if trains.sum() < 2 or len(set(tested)) < 2:
                raise InputError(
                    f"{ensemble.name} holds {ensemble}, which leaves {trains.sum()} to train on "
                    f"and {len(set(tested))} independent to test on. Each side needs 2 or more: "
                    "give more cases or groups, or separate test cases."
                )
        training, test = present[present_trains], present[~present_trains]
        if present.objects == 2:
            raise InputError(
                f"{present.name} has 2 objects. Holding objects out takes 3 or more; give more, or "
                "separate test cases."
            )
        if present.objects > 2:
            kept = min(max(1, int(fraction * present.objects + 0.5)), present.objects - 2)
            training, test = training[:, :kept], test[:, kept:]
        return cls(
            Classes(absent[absent_trains], training),
            Classes(absent[~absent_trains], test),
            held,
            CaseGroups(groups.absent[absent_trains], groups.present[present_trains]),
        )

    @property
    def has_related_cases(self) -> bool:
        """Whether any two cases of one class share a group, a PSF sequence or an object."""
        sides = filter(None, (self.groups, self.training_groups))
        labels = [one for side in sides for one in (side.absent, side.present)]
        is_crossed = self.training.present.objects > 1 or self.test.present.objects > 1
        return is_crossed or any(len(np.unique(one)) < len(one) for one in labels)

    def with_classes(self, ensembles: list[Ensemble]) -> Self:
        """The same split, of the two or four `ensembles` that it was made from, read anew."""
        sources = (ensembles[:2], ensembles[-2:])
        training, test = (
            Classes(
                *(replace(old, stored=new.stored) for old, new in zip(side, source, strict=True))
            )
            for side, source in zip((self.training, self.test), sources, strict=True)
        )
        return replace(self, training=training, test=test)

    def require_unseen(self, team: Team, region: Region | None) -> None:
        """Refuse test cases that are copies of training cases, which would flatter an observer."""
        ensembles = [ensemble.within(region) for ensemble in (*self.training, *self.test)]
        pattern = np.random.default_rng(0).uniform(1, 2, (1, ensembles[0].pixels))
        marked = [
            (ensemble, score_cases(team, ensemble, pattern).ravel()) for ensemble in ensembles
        ]
        for (training, seen), (test, tested) in product(marked[:2], marked[2:]):
            if np.ptp(seen) == 0:
                continue  # a background that never varies teaches nothing that could be overfitted
            for copy in map(int, np.flatnonzero(np.isin(tested, seen))):
                if np.count_nonzero(test.read(slice(copy, copy + 1))) >= _TELLING_PIXELS:
                    original = int(np.argmax(seen == tested[copy]))
                    raise InputError(
                        f"Test {test.case_text(copy)} of {test.name} is a copy of training "
                        f"{training.case_text(original)} of {training.name}, so the figures would "
                        "not be held out. Test on other cases, or put repeated cases in one group."
                    )


def _groups_of(cases: Classes, labels: GroupSource | None) -> CaseGroups:
    counts = len(cases.absent), len(cases.present)
    if counts[1] < 2:
        raise InputError(
            f"{cases.present.name} holds {cases.present}, from one PSF sequence; give 2 or more."
        )
    if not isinstance(labels, str | os.PathLike):
        return CaseGroups.of(*counts, labels)
    from_file = read_labels(labels)
    expected = [counts[0]] * (counts[0] == counts[1]) + [sum(counts)]
    if len(from_file) not in expected:
        raise InputError(
            f"{labels} has {len(from_file)} labels for {counts[0]} absent and {counts[1]} present "
            f"cases. Give {' or '.join(map(str, expected))}, absent first, with no header "
            "but 'group'."
        )
    try:
        return CaseGroups.of(*counts, from_file)
    except InputError as error:
        raise InputError(f"{labels}: {error}") from error
