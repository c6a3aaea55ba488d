"""The field's exact channelized figure, which takes every image and so is not held out."""

import numpy as np

from prewhiten.evaluation.holdout import Holdout
from prewhiten.observers import Request, Training
from prewhiten.observers.channelized import channel_outputs, channels_for, signal_outputs
from prewhiten.observers.channels import FAMILIES
from prewhiten.parallel import Team, single_threaded_blas
from prewhiten.stats.channelized import (
    IdealFigure,
    ideal_figure,
    pairs_are_independent,
    signal_explains_gap,
)

__all__ = ["ideally_trained"]


def ideally_trained(
    team: Team, request: Request, training: Training, holdout: Holdout
) -> tuple[IdealFigure | None, str | None]:
    """The figure or, for an observer that usually has one, the reason that it has none."""
    family, settings = FAMILIES.get(request.name), request.method.settings
    if family is None or training.read_noise is not None:
        return None, None
    if settings["frames"] == "stepwise" and training.absent.frames > 1:
        return None, None  # its first step tunes the channels of its second
    if holdout.has_related_cases:
        return None, "it needs independent cases, and these come in groups"

    channels, _ = channels_for(family, settings, training.absent)
    sides = [
        [channel_outputs(team, one.within(training.absent.region), channels) for one in side]
        for side in (holdout.training, holdout.test)
    ]
    outputs = [np.concatenate(parts) for parts in zip(*sides, strict=True)]
    if training.signal is not None:
        outputs.append(signal_outputs(training.signal, channels)[None])
    absent, present, *signal = (
        one.sum(axis=1) if settings["frames"] == "summed" else one.reshape(len(one), -1)
        for one in outputs
    )
    with single_threaded_blas():
        if len(absent) == len(present) and not pairs_are_independent(absent, present):
            return None, "it needs independent cases, and the pairs share backgrounds or noise"
        # A template needs only the signal's shape, but this figure is proportional to its size.
        if signal and not signal_explains_gap(absent, present, signal[0][0]):
            return None, (
                "the classes do not differ by the given signal. Give it at its true contrast, "
                "in the images' unit"
            )
        figure = ideal_figure(absent, present, signal[0][0] if signal else None)
    return figure, None if figure else f"{absent.shape[1]} channel outputs need more cases"
