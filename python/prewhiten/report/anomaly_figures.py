"""Pictures of a search for anomalies."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from prewhiten.fields.alarms import Anomalies
from prewhiten.report.canvas import as_png, own_style, placed_axes

__all__ = ["close_ups_png", "overview_png"]

Array = NDArray[Any]

_LONGEST_SIDE = 400  # of a panel, in pixels; a larger image is reduced
_READ_VALUES = 2**23
_RINGED, _NUMBERED = 100, 10
_RING_COLOUR = "#ffb000"
_CLOSE_UP_REACH = 16


def overview_png(result: Anomalies) -> bytes:
    """The first band with the strongest objects ringed, beside the score."""
    bands, rows, columns = result.image.shape
    factor = math.ceil(max(rows, columns) / _LONGEST_SIDE)
    step = factor * max(1, _READ_VALUES // (bands * columns * factor))
    strips = [slice(top, top + step) for top in range(0, rows, step)]
    image = np.vstack([_reduced(result.image.read(one)[0], factor, _mean) for one in strips])
    best: Any = _strongest if result.polarity == "both" else np.fmax.reduce
    score = np.vstack([_reduced(result.score[one], factor, best) for one in strips])

    height = min(5.0, max(1.0, 3.7 * rows / columns))
    extent = (-0.5, image.shape[1] * factor - 0.5, len(image) * factor - 0.5, -0.5)
    limit = 1.5 * result.threshold
    with own_style():
        figure = Figure(figsize=(9, height + 0.7), dpi=110)
        left, right = (placed_axes(figure, x, 0.35, 3.7, height) for x in (0.55, 4.45))
        low, high = np.nanpercentile(image, [1, 99])
        left.imshow(image, "gray", vmin=low, vmax=high, extent=extent)
        shown = right.imshow(score, "RdBu_r", vmin=-limit, vmax=limit, extent=extent)
        bar = figure.colorbar(shown, placed_axes(figure, 8.3, 0.35, 0.12, height))
        bar.ax.axhline(result.threshold, color="black")
        ringed = result.anomalies[:_RINGED]
        places = [one.column for one in ringed], [one.row for one in ringed]
        left.scatter(*places, 70, facecolors="none", edgecolors=_RING_COLOUR, linewidths=0.9)
        for rank, one in enumerate(ringed[:_NUMBERED], 1):
            place = one.column, one.row
            left.annotate(str(rank), place, (5, 4), textcoords="offset points", color=_RING_COLOUR)
        some = f"the {_RINGED} strongest" if len(result.anomalies) > _RINGED else "the"
        left.set_title(f"{'First band' if bands > 1 else 'Image'}, with {some} anomalies")
        right.set_title("Score" if factor == 1 else f"Strongest score in each {factor} x {factor}")
        right.tick_params(labelleft=False)
        return as_png(figure)


def close_ups_png(result: Anomalies) -> bytes:
    """The first band around each numbered object, on its own grey scale."""
    with own_style():
        figure = Figure(figsize=(9, 1.1), dpi=110)
        for index, one in enumerate(result.anomalies[:_NUMBERED]):
            rows, columns = (
                slice(max(0, at - _CLOSE_UP_REACH), at + _CLOSE_UP_REACH + 1)
                for at in (one.row, one.column)
            )
            axes = placed_axes(figure, 0.03 + 0.9 * index, 0.02, 0.84, 0.84)
            axes.imshow(result.image.read(rows, columns)[0], "gray", interpolation="nearest")
            place = one.column - columns.start, one.row - rows.start
            axes.scatter(*place, 500, facecolors="none", edgecolors=_RING_COLOUR, linewidths=0.7)
            axes.set_title(str(index + 1), fontsize=9, pad=3)
            axes.set_axis_off()
        return as_png(figure)


def _reduced(values: Array, factor: int, reduce: Callable[[Array, Any], Array]) -> Array:
    padded = np.pad(values, [(0, -size % factor) for size in values.shape], constant_values=np.nan)
    return reduce(padded.reshape(len(padded) // factor, factor, -1, factor), (1, 3))


def _mean(blocks: Array, axes: tuple[int, int]) -> Array:
    with np.errstate(invalid="ignore"):  # a block of nodata stays NaN
        mean: Array = np.nansum(blocks, axes) / np.isfinite(blocks).sum(axes)
    return mean


def _strongest(blocks: Array, axes: tuple[int, int]) -> Array:
    high: Array = np.fmax.reduce(blocks, axes)
    low: Array = np.fmin.reduce(blocks, axes)
    strongest: Array = np.where(high >= -low, high, low)
    return strongest
