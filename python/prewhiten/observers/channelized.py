"""The channelized Hotelling observer: w = Uᵀ K⁺ Δv, for the channel outputs v = U g."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from prewhiten import native
from prewhiten.arrays import Floats, shape_text
from prewhiten.covariance import Factor, require_signal
from prewhiten.covariance.noiseless import require_positive_variance
from prewhiten.errors import InputError
from prewhiten.io.ensemble import Ensemble
from prewhiten.observers.channels import Family, Grid
from prewhiten.observers.fitted import Fitted, Method
from prewhiten.observers.scoring import score_runs
from prewhiten.observers.settings import Settings, number, one_of
from prewhiten.observers.training import Training
from prewhiten.parallel import Team, single_threaded_blas

__all__ = [
    "MEAN",
    "SETTINGS",
    "Moments",
    "channel_outputs",
    "channelized",
    "channelized_bytes",
    "channels_for",
    "signal_outputs",
]

MOST_OUTPUTS = 4096  # channels times frames
_SAMPLES_AN_OUTPUT = 2  # a Hotelling step then keeps about 70% of d′; with 1, it keeps a fifth
MEAN = one_of("keep", "remove")
SETTINGS = {
    "center": one_of("lcd-ct", "iqmodelo"),
    "row": number(-1e6, 1e6),
    "column": number(-1e6, 1e6),
    "mean": MEAN,
    "frames": one_of("joint", "stepwise", "summed")._replace(default=None),
}


def channels_for(
    family: Family, settings: Mapping[str, Any], cases: Ensemble
) -> tuple[Floats, Settings]:
    """The channels for these cases, and the settings with every blank but `frames` filled in.

    The centre's `row` and `column` count in the whole image, as a region's do.
    """
    used, shape = dict(settings), cases.image_shape
    corner = (cases.region.rows.start, cases.region.columns.start) if cases.region else (0, 0)
    for key, first, size in zip(("row", "column"), corner, shape, strict=True):
        if used[key] is None:
            used[key] = first + (size - (used["center"] == "lcd-ct")) / 2
        elif not first - 0.5 <= used[key] <= first + size - 0.5:
            raise InputError(
                f"The channels' {key} is {used[key]:g}, outside the {key}s {first} to "
                f"{first + size - 1} that are used. Count it in the whole image, from 0."
            )
    grid = Grid.about(shape, used["row"] - corner[0], used["column"] - corner[1])
    channels = family.make(grid, used)
    if used["mean"] == "remove":  # from a channel, which is the same as from every image
        channels -= channels.mean(axis=(1, 2), keepdims=True)
    if not cases.is_sequence:
        del used["frames"]
    return channels, used


def channel_outputs(team: Team, cases: Ensemble, channels: Floats) -> Floats:
    """Each channel's output for each frame: (cases, frames, channels)."""
    flat = channels.reshape(len(channels), -1)
    outputs = score_runs(team, cases.frames_as_cases(), flat, "Channels", native.score)
    cases.require_finite(outputs)
    return outputs.T.reshape(-1, cases.frames, len(channels))


def signal_outputs(signal: Floats, channels: Floats) -> Floats:
    """The same for one image or sequence: (frames, channels)."""
    return signal.reshape(-1, channels[0].size) @ channels.reshape(len(channels), -1).T


class Moments(NamedTuple):
    """Of the outputs, with frames and channels as the axes j and c."""

    difference: Floats  # (j, c)
    covariance: Floats  # (j, c, j, c)

    @classmethod
    def measured(cls, classes: list[Floats], signal: Floats | None) -> Moments:
        """K is the mean of the classes' covariances. `signal` is the signal's own output."""
        difference = (
            classes[-1].mean(axis=0) - classes[0].mean(axis=0) if signal is None else signal
        )
        return cls(difference, np.mean([_covariance(one) for one in classes], axis=0))

    def weights(self, frames: str) -> Floats:
        """The weight (j, c) of each output, for one way of combining the frames."""
        difference, covariance = self
        if frames == "summed":
            each = _solve(covariance.sum(axis=(0, 2)), difference.sum(axis=0))
            return np.broadcast_to(each, difference.shape)
        if frames == "joint":
            flat = covariance.reshape(difference.size, -1)
            return _solve(flat, difference.ravel()).reshape(difference.shape)
        # One score for each frame, and then a second Hotelling step on those scores.
        own = np.stack([_solve(covariance[j, :, j], one) for j, one in enumerate(difference)])
        between = np.einsum("jc,jckd,kd->jk", own, covariance, own)
        return own * _solve(between, np.sum(own * difference, axis=1))[:, None]


def _covariance(outputs: Floats) -> Floats:
    deviations = outputs - outputs[0]  # so that equal outputs leave no rounding error to invert
    deviations -= deviations.mean(axis=0)
    return np.asarray(np.tensordot(deviations, deviations, (0, 0)) / (len(outputs) - 1))


def _solve(covariance: Floats, difference: Floats) -> Floats:
    """By the pseudo-inverse, with MATLAB's tolerance: few cases leave K singular."""
    tolerance = len(covariance) * np.finfo(float).eps
    return np.asarray(np.linalg.pinv(covariance, tolerance, hermitian=True) @ difference)


def _noiseless_moments(
    team: Team, training: Training, channels: Floats, classes: list[Floats], signal: Floats | None
) -> Moments:
    """The paper's three terms of K, seen through the channels."""
    absent, present, read_variance = training.absent, training.present, training.read_variance
    assert read_variance is not None
    covariance = _covariance(classes[0])
    if present and present.objects > 1:
        by_object = classes[1].reshape(-1, present.objects, *classes[1].shape[1:])
        covariance += _covariance(by_object.mean(axis=0))
    (mean,) = Factor(team, [absent], kept=False).moments()[0]
    require_positive_variance(absent, mean, read_variance)
    flat = channels.reshape(len(channels), -1)
    for j, variance in enumerate((read_variance + mean).reshape(absent.frames, -1)):
        covariance[j, :, j] += flat * variance @ flat.T
    return Moments.measured(classes, signal)._replace(covariance=covariance)


def _affordable_way(training: Training, difference: Floats) -> str:
    """The freest way of combining the frames that the cases are enough to fit."""
    frames, freedom = len(difference), sum(one.chosen.size - 1 for one in training.classes)
    outputs = freedom / _SAMPLES_AN_OUTPUT
    # For noiseless cases, the noise term keeps K well conditioned however few they are.
    if training.read_noise is not None or frames == 1 or difference.size <= outputs:
        return "joint"
    cancels = np.abs(difference.sum(axis=0)).max() < 0.1 * np.abs(difference).max()
    return "stepwise" if frames <= outputs or cancels else "summed"


def channelized(family: Family, team: Team, training: Training, method: Method) -> Fitted:
    absent, signal = training.absent, training.signal
    channels, used = channels_for(family, method.settings, absent)
    classes = [channel_outputs(team, one, channels) for one in training.classes]
    with single_threaded_blas():
        if signal is not None:
            signal = signal_outputs(signal, channels)
        moments = (
            Moments.measured(classes, signal)
            if training.read_noise is None
            else _noiseless_moments(team, training, channels, classes, signal)
        )
        absent.require_finite(moments.covariance)
        if not (channels.any() and moments.covariance.any()):
            raise InputError(
                f"The channels' outputs never vary in {absent.name}, cut to "
                f"{shape_text(absent.image_shape)}. Use a larger region or, if the cases are "
                "noiseless expected counts, give the read noise."
            )
        require_signal(moments.difference, absent)
        way = used.pop("frames", None) or _affordable_way(training, moments.difference)
        if absent.is_sequence:
            used["frames"] = way
        template = np.tensordot(moments.weights(way), channels, 1)
    return Fitted(template.reshape(absent.case_shape), team.tasks, settings=used)


def channelized_bytes(family: Family, _: Team, training: Training, method: Method) -> int:
    """The channels and a copy, the outputs, and their covariance with its eigenvectors."""
    absent, count = training.absent, family.count(method.settings)
    outputs = count * absent.frames
    if outputs > MOST_OUTPUTS:
        raise InputError(
            f"{count} channels on the {absent.frames} frames of {absent.name} give {outputs:,} "
            f"outputs, and the limit is {MOST_OUTPUTS:,}. Use fewer channels or frames."
        )
    cases = sum(one.chosen.size for one in training.classes)
    images = (2 * count + 4) * absent.pixels // absent.frames
    return 8 * (images + 6 * absent.pixels + 3 * cases * outputs + 6 * outputs**2)
