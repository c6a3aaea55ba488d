"""The pictures of a scan: its S/N map and its contrast curve."""

from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from matplotlib.patheffects import withStroke

from prewhiten.display.candidates import FLUX_UNITS, LIKELY, SHOWN
from prewhiten.report.canvas import as_png, own_style, placed_axes
from prewhiten.scanning import Scan

__all__ = ["contrast_png", "snr_png"]

_DPI = 130
_SNR_RANGE = -3.0, 7.0  # fixed, so that a bright source does not hide a faint one
_OUTLINE = [withStroke(linewidth=2, foreground="black")]
_MARK = "#4be1ff"


@own_style()
def snr_png(scan: Scan) -> bytes:
    """The map with its origin at lower left, and the best candidates circled and numbered."""
    shape = scan.snr.shape
    height, width = (max(4.4 * size / max(shape), 1.0) for size in shape)
    figure = Figure(figsize=(width + 1.45, height + 0.65), dpi=_DPI)
    axes = placed_axes(figure, 0.6, 0.5, width, height)
    picture = axes.imshow(
        np.where(np.isfinite(scan.error), scan.snr, np.nan),
        origin="lower",
        cmap=matplotlib.colormaps["inferno"].with_extremes(bad="0.55"),
        vmin=_SNR_RANGE[0],
        vmax=_SNR_RANGE[1],
    )
    axes.set(xlabel="Column", ylabel="Row", autoscale_on=False)
    bar = placed_axes(figure, width + 0.72, 0.5, 0.14, height)
    figure.colorbar(picture, cax=bar, label="S/N", extend="both")
    axes.plot(*scan.center[::-1], "+", color="white", markersize=7)
    radius = max(1.3 * scan.fwhm, max(shape) / 70)
    for rank, one in enumerate(scan.candidates[:SHOWN], 1):
        is_likely = one.false_alarm < LIKELY
        style = {"color": _MARK, "lw": 1.4} if is_likely else {"color": "w", "lw": 0.7, "ls": ":"}
        axes.add_patch(Circle((one.column, one.row), radius, fill=False, **style))
        # Numbers lean towards the middle, so that none leaves the picture.
        side = 1 if one.column < shape[1] / 2 else -1
        axes.text(
            one.column + 1.15 * side * radius,
            one.row,
            str(rank),
            color=style["color"],
            ha="left" if side > 0 else "right",
            va="center",
            path_effects=_OUTLINE,
        )
    _draw_compass(axes)
    return as_png(figure)


def _draw_compass(axes: Axes) -> None:
    """North up and east left, from the lower right corner."""
    corner = axes.transAxes.transform((1, 0)) / _DPI - (0.14, -0.14)  # inches
    style: dict[str, Any] = {"transform": axes.figure.dpi_scale_trans, "color": "white"}
    for name, direction in (("N", np.array([0, 1])), ("E", np.array([-1, 0]))):
        axes.arrow(*corner, *0.3 * direction, width=0.014, head_width=0.06, linewidth=0, **style)
        x, y = corner + 0.48 * direction
        axes.text(x, y, name, ha="center", va="center", path_effects=_OUTLINE, **style)


@own_style()
def contrast_png(scan: Scan) -> bytes:
    """The detection limit against separation, with the likely candidates."""
    figure = Figure(figsize=(5.85, 3.7), dpi=_DPI)
    axes = placed_axes(figure, 0.95, 0.5, 4.75, 3.05)
    curve = scan.contrast
    axes.plot(curve.separation, curve.limit, color="#0072b2", label="5-sigma limit")
    axes.plot(curve.separation, curve.noise, "--", color="0.5", lw=1, label="1-sigma noise")
    ranked = enumerate(scan.candidates[:SHOWN], 1)
    likely = {rank: (one.separation, one.flux) for rank, one in ranked if one.false_alarm < LIKELY}
    if likely:
        axes.plot(*zip(*likely.values(), strict=True), "o", color="#d55e00", label="Candidates")
    for rank, place in likely.items():
        axes.annotate(str(rank), place, xytext=(5, -3), textcoords="offset points")
    unit = "arcseconds" if scan.separation_unit == "arcsec" else scan.separation_unit
    axes.set(xlabel=f"Separation ({unit})", ylabel=f"Flux ({FLUX_UNITS[scan.flux_unit]})")
    if not (curve.limit.size or likely):  # a logarithmic axis cannot scale itself to nothing
        axes.set_ylim(1, 10)
    axes.set_yscale("log")
    axes.set_xlim(left=0)
    axes.grid(color="0.9")
    axes.legend(loc="lower left")
    return as_png(figure)
