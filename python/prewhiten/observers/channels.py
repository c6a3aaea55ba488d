"""The field's channels, each set as an array (channels, rows, columns). Lengths are in pixels.

LCD_CT and IQmodelo are the US FDA's two toolboxes, whose conventions differ.
"""

import math
from collections.abc import Callable, Mapping
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from prewhiten.arrays import Floats
from prewhiten.observers.settings import Setting, Settings, number, one_of, whole_number

__all__ = ["FAMILIES", "Family", "Grid", "laguerre_gauss"]

_OCTAVES = {
    "lcd-ct": (1 / 16, 1 / 32, 1 / 64, 1 / 128),
    "iqmodelo": (1 / 64, 1 / 32, 1 / 16, 1 / 8),
}
_GAUSSIAN_PAIRS = {"dense": (0.005, 1.4, 1.67, 10), "sparse": (0.015, 2.0, 2.0, 3)}


class Grid(NamedTuple):
    """Each row's and each column's distance from the channels' centre."""

    y: Floats
    x: Floats

    @classmethod
    def about(cls, shape: tuple[int, int], row: float, column: float) -> Grid:
        return cls(
            np.arange(shape[0], dtype=float) - row, np.arange(shape[1], dtype=float) - column
        )

    @property
    def squared_radius(self) -> Floats:
        return self.y[:, None] ** 2 + self.x**2


def laguerre_gauss(grid: Grid, width: float, count: int) -> Floats:
    """u_j = (√2 / a) exp(-πr²/a²) L_j(2πr²/a²), for the width a."""
    z = 2 * math.pi * grid.squared_radius / width**2
    channels = np.empty((count, *z.shape))
    y, x = (np.exp(-math.pi * (one / width) ** 2) for one in grid)
    np.outer(math.sqrt(2) / width * y, x, out=channels[0])
    for j in range(1, count):  # Laguerre's recurrence, which the common factor also obeys
        channel = np.subtract(2 * j - 1, z, out=channels[j])
        channel *= channels[j - 1]
        if j > 1:
            channel -= (j - 1) * channels[j - 2]
            channel /= j
    return channels


def _laguerre_gauss(grid: Grid, settings: Settings) -> Floats:
    if settings["width"] is None:
        # LCD_CT cuts a region of side 2d + 1 about an insert of diameter d, and takes a = 2d/3.
        settings["width"] = max(min(len(grid.y), len(grid.x)) - 1, 1) / 3
    return laguerre_gauss(grid, settings["width"], settings["count"])


def _difference_of_gaussians(grid: Grid, settings: Settings) -> Floats:
    """C_j(f) = exp(-f² / 2Q²s_j²) - exp(-f² / 2s_j²), where s_j = s₀ αʲ cycles a pixel."""
    first, ratio, q, count = _GAUSSIAN_PAIRS[settings["set"]]
    is_sampled = settings["convention"] == "lcd-ct"
    spreads = first * ratio ** (np.arange(count) + (not is_sampled))

    def profile(distances: Floats, spread: float) -> Floats:
        """The inverse transform of exp(-f² / 2 spread²) along one axis."""
        if not is_sampled:
            return (
                math.sqrt(2 * math.pi) * spread * np.exp(-2 * (math.pi * spread * distances) ** 2)
            )
        f = np.fft.fftfreq(len(distances))
        spectrum = np.exp(-((f / spread) ** 2) / 2 + 2j * math.pi * f * distances[0])
        return np.fft.ifft(spectrum).real

    rows, columns = (
        np.array([[profile(axis, q * one), profile(axis, one)] for one in spreads]) for axis in grid
    )
    rows[:, 1] *= -1
    channels = rows.mT @ columns  # each is a difference of two separable filters
    return channels if is_sampled else _unit_norm(channels)


def _gabor(grid: Grid, settings: Settings) -> Floats:
    """For the octave [f, 2f]: a wave of frequency 1.5 f, in an envelope 4 ln 2 / πf wide."""
    is_lcd_ct = settings["convention"] == "lcd-ct"
    directions, phases = (4, [0.0]) if is_lcd_ct else (5, [0, math.pi / 2])
    kinds = product(_OCTAVES[settings["convention"]], range(directions), phases)
    f, k, phase = np.array([*kinds]).T[:, :, None]
    angle, decay = k * math.pi / directions, (math.pi * f) ** 2 / (4 * math.log(2))
    # The real part of a separable complex wave.
    rows = np.exp(3j * math.pi * f * np.sin(angle) * grid.y - decay * grid.y**2 + 1j * phase)
    columns = np.exp(3j * math.pi * f * np.cos(angle) * grid.x - decay * grid.x**2)
    parts = (
        np.stack([rows.real, -rows.imag], axis=2),
        np.stack([columns.real, columns.imag], axis=1),
    )
    channels: Floats = parts[0] @ parts[1]
    return channels if is_lcd_ct else _unit_norm(channels)


def _unit_norm(channels: Floats) -> Floats:
    norms = np.linalg.norm(channels, axis=(1, 2), keepdims=True)
    return np.asarray(channels / np.where(norms > 1e-12 * norms.max(), norms, np.inf))


class Family(NamedTuple):
    make: Callable[[Grid, Settings], Floats]  # also fills in the settings that it was left
    settings: dict[str, Setting]
    count: Callable[[Mapping[str, Any]], int]


_CONVENTION = one_of("lcd-ct", "iqmodelo")
FAMILIES = {
    "cho-lg": Family(
        _laguerre_gauss,
        {"width": number(0.1, 1e5), "count": whole_number(1, 100, 5)},
        lambda settings: settings["count"],
    ),
    "cho-dog": Family(
        _difference_of_gaussians,
        {"set": one_of("dense", "sparse"), "convention": _CONVENTION},
        lambda settings: _GAUSSIAN_PAIRS[settings["set"]][-1],
    ),
    "cho-gabor": Family(
        _gabor,
        {"convention": _CONVENTION},
        lambda settings: 16 if settings["convention"] == "lcd-ct" else 40,
    ),
}
