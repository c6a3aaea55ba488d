"""Figures, drawn without pyplot so that they need no screen and leave no state."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, SymLogNorm
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from prewhiten.simulate.study import Demo
from prewhiten.stats import Roc

__all__ = ["demo_figure", "roc_figure"]

_SHOWN_FRAMES = 4


def _draw_curves(axes: Axes, results: Mapping[str, Roc]) -> None:
    axes.plot([0, 1], [0, 1], color="0.7", linestyle=":", linewidth=1)
    lines = [
        axes.plot(result.false_positive_fraction, result.true_positive_fraction, clip_on=False)[0]
        for result in results.values()
    ]
    labels = [
        "{:.3f} [{:.3f}, {:.3f}]  ".format(result.auc, *result.auc_interval) + name
        for name, result in results.items()
    ]
    legend = axes.legend(lines, labels, loc="lower right", title="AUC [95% interval]", fontsize=9)
    for text in legend.get_texts():
        text.set_parse_math(False)  # a user's dollar signs stay text
    axes.set(xlim=(0, 1), ylim=(0, 1), aspect="equal")
    axes.set(xlabel="False-positive fraction", ylabel="True-positive fraction")


def roc_figure(results: Mapping[str, Roc]) -> Figure:
    figure = Figure(figsize=(5.5, 5.5), dpi=130, layout="constrained")
    _draw_curves(figure.subplots(), results)
    return figure


def demo_figure(demo: Demo) -> Figure:
    """The ROC curves, beside some frames of a sequence and of the Hotelling template."""
    figure = Figure(figsize=(13, 4.9), dpi=110, layout="constrained")
    figure.suptitle(
        f"A planet (circled) {demo.settings.contrast:g} magnitudes fainter than its star, "
        f"in the {demo.scenario} scenario"
    )
    halves = figure.add_gridspec(1, 2, width_ratios=(5, 9))
    left, right = figure.add_subfigure(halves[0]), figure.add_subfigure(halves[1])
    _draw_curves(left.subplots(), {result.label: result for result in demo.results})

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
    return figure
