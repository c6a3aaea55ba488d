"""Reading what an evaluation runs on: one set of cases, or two reconstructions of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any, Self

import numpy as np

from prewhiten.arrays import Floats
from prewhiten.errors import InputError
from prewhiten.evaluation.holdout import Classes, GroupSource, Holdout
from prewhiten.io.ensemble import Ensemble
from prewhiten.io.sources import Source
from prewhiten.observers import Training, read_classes

__all__ = ["Dataset", "Pair", "read_datasets"]

Pair = tuple[Source, Source]

_SHOWN_VALUES = 1 << 22  # averaged for the picture


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str | None  # None where there is only one
    read: list[Ensemble]  # absent and present, and then any separate test cases
    holdout: Holdout

    def settled(self, ensembles: list[Ensemble]) -> Self:
        """The same, from the ensembles as they were brought into memory."""
        return replace(self, read=ensembles, holdout=self.holdout.with_classes(ensembles))

    def training(self, model: Training) -> Training:
        """The training cases, with the region, the signal and the noise of `model`."""
        absent, present = (one.within(model.absent.region) for one in self.holdout.training)
        return replace(model, absent=absent, present=present, groups=self.holdout.training_groups)

    def image(self) -> Floats:
        """The mean frame of the first few present training cases."""
        return _mean_frame([self.holdout.training.present])

    def difference(self) -> Floats:
        """Present less absent. Test cases count too, since a faint signal needs them to show."""
        absent, present = zip(self.holdout.training, self.holdout.test, strict=True)
        with np.errstate(invalid="ignore", over="ignore"):
            return _mean_frame(present) - _mean_frame(absent)


def _mean_frame(ensembles: Sequence[Ensemble]) -> Floats:
    """Over the first few frames of each."""
    total, count = np.zeros(ensembles[0].image_shape), 0
    for cases in (one.frames_as_cases() for one in ensembles):
        shown = cases[: max(1, _SHOWN_VALUES // cases.pixels)]
        count += len(shown)
        with np.errstate(invalid="ignore", over="ignore"):  # outside the regions, anything goes
            for chunk in shown.chunks():
                total += shown.read(chunk).sum(axis=(0, 1))
    return total / count


def read_datasets(
    cases: Pair,
    test: Pair | None,
    versus: Pair | None,
    *,
    frames: int | None,
    groups: GroupSource | None,
    train_fraction: float,
) -> list[Dataset]:
    first = _read_pair(cases, frames, "")
    if test is not None:
        if versus is not None:
            raise InputError(
                "Two reconstructions are compared on one split of their cases, so versus and test "
                "do not go together. Put the test cases last, and set the training fraction."
            )
        others = _read_pair(test, frames, "test ")
        return [Dataset(None, [*first, *others], Holdout.given(first, others, groups))]
    named: list[tuple[str | None, Classes]] = [(None, first)]
    if versus is not None:
        second = _read_pair(versus, frames, "versus ")
        for one, other in zip(first, second, strict=True):
            if (one.chosen.shape, one.case_shape) != (other.chosen.shape, other.case_shape):
                raise InputError(
                    f"{other.name} holds {other}, but {one.name} holds {one}. A paired test needs "
                    "the same cases in the same order, on the same grid."
                )
        named = [*zip(_telling_names(first, second), (first, second), strict=True)]
    return [
        Dataset(name, [*one], Holdout.split(one, groups, train_fraction)) for name, one in named
    ]


def _read_pair(pair: Any, frames: int | None, role: str) -> Classes:
    if not (isinstance(pair, tuple | list) and len(pair) == 2):
        raise InputError(f"Give {role}as a pair: (absent, present).")
    return Classes(*read_classes(pair[0], pair[1], frames, role))


def _telling_names(first: Classes, second: Classes) -> tuple[str, str]:
    """The last part of their paths in which they differ, such as dose_100 and dose_010."""
    if second.present.name != "versus present":
        paths = (reversed(PurePath(one.present.name).parts) for one in (first, second))
        for one, other in zip(*paths, strict=False):
            if one != other:
                return one, other
    return "first", "second"
