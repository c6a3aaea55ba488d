"""The figures of an evaluation, as PNG."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, SymLogNorm
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.patches import Circle, Rectangle
from matplotlib.ticker import MaxNLocator

from prewhiten.arrays import Floats
from prewhiten.display import curve_style, printable, with_interval
from prewhiten.io.region import Region
from prewhiten.report.canvas import as_png, own_style, placed_axes
from prewhiten.simulate.study import Demo
from prewhiten.stats import Roc
from prewhiten.stats.findings import Panel

__all__ = ["demo_png", "regions_png", "roc_png"]

_SHOWN_FRAMES = 4
_LONGEST_NAME = 40
_MOST_KEYS = 24
_REGION_COLOUR = "#ffb000"


def _drawable(name: str) -> str:
    """A name that fits a key, with the letters that the font lacks spelled as escapes."""
    font = get_font(findfont(FontProperties()))
    name = "".join(c if font.get_char_index(ord(c)) else ascii(c)[1:-1] for c in printable(name))
    half = _LONGEST_NAME // 2
    return (
        name
        if len(name) <= _LONGEST_NAME
        else f"{name[: half - 1]}\N{HORIZONTAL ELLIPSIS}{name[-half:]}"
    )


def _draw_curves(axes: Axes, results: Mapping[str, Roc], **key_place: Any) -> None:
    axes.plot([0, 1], [0, 1], color="0.75", linewidth=0.8)
    lines, labels = [], []
    for index, (name, one) in enumerate(results.items()):
        colour, dashes = curve_style(index)
        x, y = one.false_positive_fraction, one.true_positive_fraction
        lines += axes.plot(x, y, color=colour, dashes=dashes, clip_on=False, zorder=3)
        labels.append(f"{with_interval(one.auc, one.auc_interval, 3)}  {_drawable(name)}")
    title = "AUC [95% interval]" + f", first {_MOST_KEYS}" * (len(lines) > _MOST_KEYS)
    key = axes.legend(
        lines[:_MOST_KEYS],
        labels[:_MOST_KEYS],
        title=title,
        alignment="left",
        frameon=False,
        handlelength=3.2,
        **key_place,
    )
    for text in key.get_texts():
        text.set_parse_math(False)  # a user's dollar signs stay text
    axes.set(xlim=(0, 1), ylim=(0, 1), aspect="equal")
    axes.set(xlabel="False-positive fraction", ylabel="True-positive fraction")


@own_style()
def roc_png(panels: Sequence[Panel]) -> bytes:
    """The ROC curves: a panel for each region, above its key."""
    side, margin = 3.7, 0.7
    below = 0.85 + 0.175 * min(len(panels[0].results), _MOST_KEYS)
    width, height = margin + side + 0.3, below + side + 0.4
    across = math.ceil(math.sqrt(len(panels)))
    down = math.ceil(len(panels) / across)
    figure = Figure(figsize=(across * width, down * height), dpi=130)
    for index, panel in enumerate(panels):
        row, column = divmod(index, across)
        axes = placed_axes(
            figure, column * width + margin, (down - 1 - row) * height + below, side, side
        )
        axes.set_title(panel.title, y=1)
        _draw_curves(
            axes, panel.results, loc="upper left", bbox_to_anchor=(-0.16, -0.12), fontsize=8
        )
    return as_png(figure)


@own_style()
def regions_png(image: Floats, difference: Floats, regions: Sequence[Region]) -> bytes:
    """The image in grey and the classes' smoothed difference, with the regions outlined."""
    width, height = (max(3.9 * size / max(image.shape), 0.8) for size in image.shape[::-1])
    stride = max(width, 2.2) + 1.6  # a narrow image still needs room for its title
    figure = Figure(figsize=(2 * stride, height + 0.95), dpi=150)
    # A region is about twice as wide as its insert, which this blur then leaves distinct.
    blur = min((min(one.shape) for one in regions), default=min(*image.shape, 24)) / 12
    smooth = _smoothed(difference, blur)
    extreme = float(np.abs(_finite_within(smooth, regions)).max(initial=0)) or 1.0
    panels = (
        ("Mean present image", image, "gray", _window(image, regions)),
        (f"Present - absent, blurred by {blur:.2g} px", smooth, "RdBu_r", (-extreme, extreme)),
    )
    for index, (title, values, colours, (low, high)) in enumerate(panels):
        left = 0.6 + index * stride
        axes = placed_axes(figure, left, 0.5, width, height)
        palette = matplotlib.colormaps[colours].with_extremes(bad="#cfe0f0")
        picture = axes.imshow(values, cmap=palette, vmin=low, vmax=high, aspect="auto")
        axes.set(xlabel="Column", ylabel="Row")
        axes.set_title(title, loc="left", fontsize=9, y=1, pad=21 if regions else 6)
        for axis in (axes.xaxis, axes.yaxis):
            ticks = MaxNLocator("auto", steps=[1, 2, 5], integer=True, min_n_ticks=1)
            axis.set_major_locator(ticks)
        figure.colorbar(picture, cax=placed_axes(figure, left + width + 0.12, 0.5, 0.12, height))
        _outline(axes, regions, image.shape[1])
    return as_png(figure)


def _smoothed(image: Floats, blur: float) -> Floats:
    """A pixel that is not finite stays so, and does not spread."""
    from scipy.ndimage import gaussian_filter

    is_finite = np.isfinite(image)
    smooth: Floats = gaussian_filter(np.where(is_finite, image, 0), blur)
    smooth[~is_finite] = np.nan
    return smooth


def _outline(axes: Axes, regions: Sequence[Region], columns: int) -> None:
    for region in regions:
        corner = region.columns.start - 0.5, region.rows.start - 0.5
        axes.add_patch(
            Rectangle(corner, *region.shape[::-1], fill=False, color=_REGION_COLOUR, lw=1.3)
        )
        # Names lean towards the middle, so that none leaves the picture.
        is_right = region.columns.start > 0.7 * columns
        axes.annotate(
            str(region).replace(",", ",\n"),  # two lines are about as wide as a small region
            (corner[0] + is_right * len(region.columns), corner[1]),
            xytext=(-1 if is_right else 1, 1.5),
            textcoords="offset points",
            ha="right" if is_right else "left",
            va="bottom",
            fontsize=7,
            bbox={"facecolor": _REGION_COLOUR, "linewidth": 0, "pad": 1},
            annotation_clip=False,
        )


def _finite_within(image: Floats, regions: Sequence[Region]) -> Floats:
    values = np.concatenate([image[one.slices].ravel() for one in regions] or [image.ravel()])
    return np.asarray(values[np.isfinite(values)])


def _window(image: Floats, regions: Sequence[Region]) -> tuple[float, float]:
    """The grey scale. It follows the regions, or air around a phantom would hide the inserts."""
    values = _finite_within(image, regions)
    if not values.size:
        return 0, 1
    low, high = np.percentile(values, [0.5, 99.5])
    if low == high:
        low, high = values.min(), values.max()
    return float(low), float(high)


@own_style()
def demo_png(demo: Demo) -> bytes:
    """The ROC curves, beside some frames of a sequence and of the Hotelling template."""
    figure = Figure(figsize=(13, 4.9), dpi=110, layout="constrained")
    figure.suptitle(
        f"A planet (circled) {demo.settings.contrast:g} magnitudes fainter than its star, "
        f"in the {demo.scenario} scenario"
    )
    halves = figure.add_gridspec(1, 2, width_ratios=(5, 9))
    left, right = figure.add_subfigure(halves[0]), figure.add_subfigure(halves[1])
    _draw_curves(
        left.subplots(), {one.label: one for one in demo.results}, loc="lower right", fontsize=8
    )

    template = demo.results[0].fitted.template
    peak, extreme = demo.sample.max(), np.abs(template).max()
    rows = (
        (demo.sample, LogNorm(peak / 1e4, peak, clip=True), "magma", "Expected electrons"),
        (template, SymLogNorm(extreme / 100, vmin=-extreme, vmax=extreme), "RdBu_r", "Template"),
    )
    # The loop settles in the first few frames, so show more of those.
    frames = np.geomspace(1, len(template), _SHOWN_FRAMES).round().astype(int) - 1
    planet_row, planet_column = demo.settings.planet_position
    for panels, (images, norm, colours, label) in zip(
        right.subplots(2, _SHOWN_FRAMES), rows, strict=True
    ):
        for axes, frame in zip(panels, frames, strict=True):
            picture = axes.imshow(images[frame], norm=norm, cmap=colours)
            axes.add_patch(Circle((planet_column, planet_row), 4, fill=False, color="limegreen"))
            axes.set(xticks=[], yticks=[], title=f"Frame {frame}")
        right.colorbar(picture, ax=panels, label=label, shrink=0.85)
    return as_png(figure)
