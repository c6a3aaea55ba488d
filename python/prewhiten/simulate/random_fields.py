"""Doubly stochastic fields: two hidden fields set the correlations of the one that is seen.

After Vasiliev and Andriyanov, "Synthesis and analysis of doubly stochastic models of images",
CEUR Workshop Proceedings 2005, paper 17.
"""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from prewhiten.arrays import Floats, Indices, shape_text
from prewhiten.errors import InputError, one_of, real_number, whole_number
from prewhiten.io.sources import Source
from prewhiten.parallel.memory import available_memory, size_text

if TYPE_CHECKING:
    from prewhiten.io.raster import Raster

__all__ = ["FieldTruth", "field", "field_with_truth"]

Pair = float | tuple[float, float]

_BYTES_A_PIXEL = 96
_HUGE = 1e30
_TARGET_CLEARANCE = 8  # pixels from the edge, and between targets
_UNLESS_LIKE = {
    "shape": (256, 256),
    "correlation": 0.8,
    "spread": 0.1,
    "hidden_correlation": 0.98,
    "mean": 0.0,
    "sigma": 1.0,
}


@dataclass(frozen=True, eq=False)
class FieldTruth:
    """A simulated field, and what lies behind it.

    Attributes
    ----------
    horizontal, vertical
        The correlation maps, shaped like the image.
    clipped_share
        The share of their values that is held at 0.99 or -0.99.
    positions
        The row and column of each target, the same in every case.
    """

    image: Floats
    horizontal: Floats
    vertical: Floats
    clipped_share: float
    positions: Indices


def field(shape: int | tuple[int, int] | None = None, **settings: Any) -> Floats:
    """A doubly stochastic field: ([cases,] rows, columns). `field_with_truth` has the settings.

    >>> field((64, 48), cases=3, correlation=(0.9, 0.5)).shape
    (3, 64, 48)
    """
    return field_with_truth(shape, **settings).image


def field_with_truth(
    shape: int | tuple[int, int] | None = None,
    *,
    model: str = "cascade",
    correlation: Pair | None = None,
    spread: Pair | None = None,
    hidden_correlation: Pair | None = None,
    mean: float | None = None,
    sigma: float | None = None,
    noise: float = 0.0,
    like: Source | Raster | None = None,
    window: int | None = None,
    cases: int | None = None,
    targets: int = 0,
    target: Source | None = None,
    amplitude: float | None = None,
    seed: int = 0,
) -> FieldTruth:
    """Draw mean + sigma x + white noise, where x has unit variance and varying correlations.

    A pair of values is (vertical, horizontal), in the order of the array's axes.

    Parameters
    ----------
    shape
        Rows and columns: 256 x 256 by default.
    model
        "cascade", "three-term" or "double-root".
    correlation, spread
        The correlation maps' mean (0.8) and standard deviation (0.1).
    hidden_correlation
        Between neighbours in those maps (0.98). The nearer 1, the larger the regions.
    mean, sigma, noise
        The field's mean (0) and standard deviation (1), and that of the added noise.
    like, window
        Take the shape and all of the maps from this image, in a sliding window (21).
    cases
        Draw this many independent fields, as backgrounds for `evaluate`.
    targets, target, amplitude
        Add this many of a shape ("point") times an amplitude (5): one in the middle, or several at
        random. They leave the rest of the field as it would be without them.
    """
    from prewhiten.fields import recursions
    from prewhiten.fields.estimation import LARGEST_CORRELATION, estimate_field

    models = {
        "cascade": recursions.cascade,
        "three-term": recursions.three_term,
        "double-root": recursions.double_root,
    }
    one_of("model", model, models)
    leading = () if cases is None else (whole_number("cases", cases, 1),)
    noise = real_number("noise", noise, 0, _HUGE)
    rng, placing = np.random.default_rng(whole_number("seed", seed, 0)).spawn(2)
    values = shape, correlation, spread, hidden_correlation, mean, sigma
    given = {k: value for k, value in zip(_UNLESS_LIKE, values, strict=True) if value is not None}

    level: Floats | float
    scale: Floats | float
    if like is None:
        if window is not None:
            raise InputError("window is for estimating from an image; give like too, or neither.")
        settings: dict[str, Any] = _UNLESS_LIKE | given
        sides = [whole_number("shape", side, 1) for side in _pair("shape", settings["shape"])]
        size = _affordable((*leading, *sides))
        level = real_number("mean", settings["mean"], -_HUGE, _HUGE)
        scale = real_number("sigma", settings["sigma"], 0, _HUGE)
        vertical, horizontal = _hidden_maps(rng, size, settings, LARGEST_CORRELATION)
    else:
        if given:
            raise InputError(f"{next(iter(given))} is estimated from like; give only one of them.")
        order = "double-root" if model == "double-root" else "first-order"
        maps = estimate_field(like, window=21 if window is None else window, model=order)
        size = _affordable((*leading, *maps.mean.shape))
        level, scale = maps.mean, np.sqrt(maps.variance)
        vertical, horizontal = (
            np.broadcast_to(np.nan_to_num(one), size) for one in (maps.vertical, maps.horizontal)
        )

    image = level + scale * models[model](rng.standard_normal(size), horizontal, vertical)
    if noise:
        image += noise * rng.standard_normal(size)
    positions = _add_targets(image, placing, targets, target, amplitude)
    clipped = np.mean([np.mean(abs(one) >= LARGEST_CORRELATION) for one in (horizontal, vertical)])
    return FieldTruth(np.ascontiguousarray(image), horizontal, vertical, float(clipped), positions)


def _hidden_maps(
    rng: np.random.Generator, size: tuple[int, ...], settings: dict[str, Any], limit: float
) -> list[Floats]:
    from prewhiten.fields.recursions import cascade

    means, spreads, hidden = (
        [real_number(name, value, least, most) for value in _pair(name, settings[name])]
        for name, least, most in (
            ("correlation", -limit, limit),
            ("spread", 0, 1),
            ("hidden_correlation", 0, 1),
        )
    )
    down, along = (np.broadcast_to(value, size) for value in hidden)
    return [
        np.clip(mean + spread * cascade(rng.standard_normal(size), along, down), -limit, limit)
        for mean, spread in zip(means, spreads, strict=True)
    ]


def _add_targets(
    image: Floats,
    rng: np.random.Generator,
    count: int,
    target: Source | None,
    amplitude: float | None,
) -> Indices:
    from prewhiten.fields.targets import make_target

    if not whole_number("targets", count, 0):
        if target is not None or amplitude is not None:
            raise InputError("target and amplitude describe targets; say how many, with targets.")
        return np.empty((0, 2), np.intp)
    pattern = make_target("point" if target is None else target).pattern
    pattern = pattern * real_number(
        "amplitude", 5 if amplitude is None else amplitude, -_HUGE, _HUGE
    )
    sides, reach = np.array(image.shape[-2:]), len(pattern) // 2
    pitch = len(pattern) + _TARGET_CLEARANCE
    grid = np.maximum(0, (sides - _TARGET_CLEARANCE) // pitch)
    if count == 1 and sides.min() >= len(pattern):
        positions: Indices = sides[None] // 2
    elif count <= grid.prod():
        cells = np.unravel_index(np.sort(rng.choice(grid.prod(), count, replace=False)), grid)
        positions = np.column_stack(cells) * pitch + _TARGET_CLEARANCE + reach
    else:
        raise InputError(
            f"A field of {shape_text(image.shape[-2:])} has room for {grid.prod()} such targets, "
            f"not {count}; give fewer, or a larger shape."
        )
    for top, left in positions - reach:
        image[..., top : top + len(pattern), left : left + len(pattern)] += pattern
    return positions


def _affordable(size: tuple[int, ...]) -> tuple[int, ...]:
    if (needed := _BYTES_A_PIXEL * math.prod(size)) > (free := available_memory()):
        raise InputError(
            f"A field of {shape_text(size)} needs {size_text(needed)} of memory, and "
            f"{size_text(free)} is free; give a smaller shape, or fewer cases."
        )
    return size


def _pair(name: str, value: Any) -> tuple[Any, ...]:
    pair = tuple(value) if isinstance(value, tuple | list | np.ndarray) else (value, value)
    if len(pair) != 2:
        raise InputError(f"{name} is {value!r}; give one number, or one for each axis.")
    return pair
