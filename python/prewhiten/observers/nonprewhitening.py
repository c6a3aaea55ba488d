"""Observers that ignore the noise: w = s, and w = E²s for an eye's response E."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from prewhiten.arrays import Floats
from prewhiten.covariance import Factor, require_signal
from prewhiten.observers.fitted import Fitted, Method
from prewhiten.observers.settings import number, one_of
from prewhiten.observers.training import Training
from prewhiten.parallel import Team

__all__ = ["EYE_SETTINGS", "matched_filter", "npw", "npwe"]


class _Eye(NamedTuple):
    response: Callable[[Floats], Floats]  # of p, in cycles a degree
    pixel: float  # mm on the display, seen from 500 mm


_DEGREES_A_MM = math.degrees(1 / 500)
_EYES = {
    "lcd-ct": _Eye(lambda p: p**1.3 * np.exp(-0.04 * p**2), 54 / 128),
    "victre": _Eye(lambda p: p**1.9 * np.exp(-2 * np.sqrt(p)), 1 / (50 * _DEGREES_A_MM)),
}
EYE_SETTINGS = {
    "eye": one_of(*_EYES),
    "pixel": number(1e-3, 100),
    "distance": number(10, 1e5, 500.0),
}


def _signal(team: Team, training: Training) -> Floats:
    """The given signal, or else the difference of the class means: (frames, rows, columns)."""
    signal = training.signal
    classes = training.classes if signal is None else [training.absent]
    difference = Factor(team, classes, kept=False).moments()[1]  # also checks the values
    return (difference if signal is None else signal).reshape(-1, *training.absent.image_shape)


def matched_filter(team: Team, training: Training, _: Method) -> Fitted:
    """The paper's, which sees only the long exposure."""
    return Fitted(require_signal(_signal(team, training).sum(axis=0), training.absent), team.tasks)


def npw(team: Team, training: Training, method: Method) -> Fitted:
    signal = _signal(team, training)
    if method.settings["mean"] == "remove":
        signal = signal - signal.mean(axis=(1, 2), keepdims=True)
    template = require_signal(signal, training.absent).reshape(training.absent.case_shape)
    return Fitted(template.copy(), team.tasks, settings=method.settings)


def npwe(team: Team, training: Training, method: Method) -> Fitted:
    """The eye filters both the image and the signal, so E enters twice. It passes no mean."""
    used, shape = dict(method.settings), training.absent.image_shape
    eye = _EYES[used["eye"]]
    used["pixel"] = used["pixel"] or eye.pixel
    fy, fx, degrees_a_mm = np.fft.fftfreq(shape[0]), np.fft.rfftfreq(shape[1]), _DEGREES_A_MM
    if used["eye"] == "lcd-ct":  # it divides frequencies by N - 1, and rounds the angle
        fy, fx = (f * n / max(n - 1, 1) for f, n in zip((fy, fx), shape, strict=True))
        degrees_a_mm = 0.1146
    degrees_a_pixel = used["pixel"] * degrees_a_mm * 500 / used["distance"]
    response = eye.response(np.hypot(fy[:, None], fx) / degrees_a_pixel)
    template = np.fft.irfft2(response**2 * np.fft.rfft2(_signal(team, training)), shape)
    template = require_signal(template, training.absent).reshape(training.absent.case_shape)
    return Fitted(template, team.tasks, settings=used)
