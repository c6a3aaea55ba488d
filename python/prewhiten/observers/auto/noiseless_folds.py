"""Dividing noiseless training cases into folds, and what each division says about single pixels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from prewhiten.arrays import Floats, Indices
from prewhiten.covariance import Factor, LowRankCovariance, estimate_noiseless
from prewhiten.io.ensemble import Ensemble
from prewhiten.observers.fitted import Fitted
from prewhiten.observers.training import Training
from prewhiten.parallel import Team
from prewhiten.stats.splits import CaseGroups

__all__ = ["FOLDS", "Fold", "Moments", "divide", "groups_of"]

FOLDS = 5
_FEWEST_GROUPS = 16  # with fewer, the error of a cross-validated figure cannot itself be judged


class Fold(NamedTuple):
    """Cases to fit on, and the others, on which to test."""

    training: Training
    trained: Indices  # the absent cases that it fits on
    held_absent: Indices
    held_present: Indices  # PSF sequences, if `present` has objects too
    held_objects: Indices


def groups_of(training: Training) -> CaseGroups:
    """Without present cases, each absent case plus the signal stands for one."""
    groups, present = training.groups, training.present
    absent = np.arange(len(training.absent)) if groups is None else groups.absent
    if present is None or (groups is None and len(present) == len(absent)):
        return CaseGroups(absent, absent)
    return groups or CaseGroups(absent, len(absent) + np.arange(len(present)))


def divide(training: Training, groups: CaseGroups) -> list[Fold]:
    """Contiguous folds that keep groups whole; none if a class has too few groups for that."""
    absent_folds, present_folds = groups.folds(FOLDS)
    # With a known signal, present cases only show the objects, and one PSF sequence will do.
    shares_present = training.signal is not None and not _is_enough(groups.present, present_folds)
    if not _is_enough(groups.absent, absent_folds):
        return []
    if not (shares_present or _is_enough(groups.present, present_folds)):
        return []

    present, folds = training.present, []
    objects = np.arange(1 if present is None else present.objects)
    # Objects are held out too, if that leaves two to vary. Fewer than FOLDS take turns.
    object_folds = objects * min(FOLDS, len(objects)) // len(objects)
    for number in range(FOLDS):
        held = (present_folds == number) | shares_present
        held_objects = (object_folds == number % len(objects)) | (len(objects) < 3)
        others = None if present is None else present[held if shares_present else ~held]
        if others is not None and not held_objects.all():
            others = others[:, ~held_objects]
        trained = np.flatnonzero(absent_folds != number)
        subset = replace(training, absent=training.absent[trained], present=others, groups=None)
        tested = (absent_folds == number, held, held_objects)
        folds.append(Fold(subset, trained, *map(np.flatnonzero, tested)))
    return folds


def _is_enough(groups: Indices, folds: Indices) -> bool:
    return len(np.unique(groups)) >= _FEWEST_GROUPS and len(np.unique(folds)) == FOLDS


@dataclass(frozen=True, eq=False)
class Moments:
    """Figures for each value of a case, as (frames, pixels)."""

    mean: Floats
    noise: Floats  # D, the variance of read and photon noise
    variance: Floats  # between the absent cases
    signal: Floats
    objects: Floats  # (objects, frames, pixels): their columns of R, of which there may be none
    hotelling: Floats  # the paper's template

    @classmethod
    def of(cls, team: Team, training: Training) -> Self:
        absent, read_variance = training.absent, training.read_variance
        assert read_variance is not None
        given = None if training.signal is None else training.signal.ravel()
        covariance, signal, projection = estimate_noiseless(
            team, absent, training.present, given, read_variance
        )
        template = covariance.solution(signal, projection).values
        return cls._with(team, training, covariance, signal, template)

    @classmethod
    def of_fitted(cls, team: Team, training: Training, hotelling: Fitted) -> Self:
        """The same, from the paper's observer for these cases."""
        assert hotelling.covariance is not None
        signal = training.signal
        if signal is None:
            signal = Factor(team, training.classes).moments()[1]
        return cls._with(team, training, hotelling.covariance, signal, hotelling.template)

    @classmethod
    def _with(
        cls,
        team: Team,
        training: Training,
        covariance: LowRankCovariance,
        signal: Floats,
        template: Floats,
    ) -> Self:
        absent, read_variance = training.absent, training.read_variance
        assert read_variance is not None
        (mean,), _, squares = Factor(team, [absent]).moments(scatter=True)
        assert squares is not None
        shape = (absent.frames, absent.pixels // absent.frames)
        return cls(
            mean.reshape(shape),
            (read_variance + mean).reshape(shape),
            squares.reshape(shape) / (len(absent) - 1),
            signal.reshape(shape),
            _object_columns(covariance.factor.terms[1:], shape),
            template.reshape(shape),
        )

    @property
    def weighted_signal(self) -> Floats:
        """The best template if no two values were correlated."""
        variance: Floats = self.noise + self.variance + np.sum(self.objects**2, axis=0)
        return self.signal / variance


def _object_columns(object_means: Sequence[Ensemble], shape: tuple[int, int]) -> Floats:
    if not object_means:
        return np.empty((0, *shape))
    images = object_means[0].read(slice(None)).reshape(-1, *shape)
    images -= images.mean(axis=0)
    images /= np.sqrt(len(images) - 1)
    return images
