"""Histograms of the two classes' scores."""

import math

import numpy as np
from markupsafe import Markup

from prewhiten.arrays import Floats
from prewhiten.display import Plot

__all__ = ["histogram"]

_PLOT = Plot(186, 92, left=14, top=4, right=14)
_CLASS_STYLES = (
    'fill="#777" fill-opacity=".35"',
    'fill="#0072b2" fill-opacity=".12" stroke="#0072b2" stroke-width="1.3"',
)
_LONGEST_TICK = 10  # characters


def histogram(absent: Floats, present: Floats, threshold: float | None) -> Markup:
    """The share of each class in each bin, absent in grey and present in blue, as SVG."""
    # Halved, so that the span of any finite scores is finite.
    low = float(min(absent.min(), present.min())) / 2
    span = float(max(absent.max(), present.max())) / 2 - low

    def place(scores: Floats) -> Floats:
        return 0.02 + 0.96 * ((scores / 2 - low) / span) if span else np.full(scores.shape, 0.5)

    bins = min(max(round(2 * math.sqrt(min(absent.size, present.size))), 8), 48)
    edges = np.linspace(0, 1, bins + 1)
    shares = [np.histogram(place(one), edges)[0] / one.size for one in (absent, present)]
    tallest = max(share.max() for share in shares)
    shapes = []
    for share, style in zip(shares, _CLASS_STYLES, strict=True):
        outline = _PLOT.points(edges.repeat(2), np.pad(share.repeat(2) / tallest, 1))
        shapes.append(f'<polyline points="{outline}" {style}/>')
    if threshold is not None:
        x = _PLOT.width * place(np.array(threshold))
        shapes.append(f'<path d="M{x:.1f},0V{_PLOT.height}" stroke="#000" stroke-dasharray="3 2"/>')
    name, ticks = _axis(2 * low, 2 * (low + span))
    placed = {float(place(np.array(value))): text for value, text in ticks.items()}
    return Markup(_PLOT.svg(shapes, "Histograms of absent and present scores", (name, placed)))


def _axis(low: float, high: float) -> tuple[str, dict[float, str]]:
    """The axis's name, and a few round values from `low` to `high` with their labels."""
    rough = high / 4 - low / 4
    if rough < 1e-300:
        return "Score", {low: f"{low:.3g}"}
    unit = 10.0 ** math.floor(math.log10(rough))
    step = next(unit * m for m in (1, 2, 2.5, 5, 10) if unit * m >= rough)
    values = [k * step for k in range(math.ceil(low / step), math.floor(high / step) + 1)]
    ticks = {value: f"{value:.12g}" for value in values}
    longest = max(map(len, ticks.values()), default=0)
    if longest <= _LONGEST_TICK:
        return "Score", dict(list(ticks.items())[:: 1 + (longest * len(ticks) > 24)])
    # Scores that differ only in their last digits are shown as differences from one of them.
    origin = values[0]
    name = f"Score {'-' if origin > 0 else '+'} {abs(origin):.15g}"
    return name, {value: f"{round((value - origin) / step) * step:.3g}" for value in values}
