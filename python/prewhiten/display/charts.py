"""Small charts as inline SVG: sharp in print, quick to make, and with names left as text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from prewhiten.arrays import Floats
from prewhiten.display.words import escaped

__all__ = ["Curve", "Plot", "curve_style", "curves_html"]

# Okabe and Ito's colours for colour-blind readers, without the pale yellow.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
# With few cases, curves often coincide. Dashes let the lower one show, and survive grey print.
_DASHES = ((), (5, 2), (1.5, 1.5), (7, 2, 1.5, 2), (3, 3), (1.5, 4))
_STEPS = 4  # of the grid that points are rounded to, in each pixel


def curve_style(index: int) -> tuple[str, tuple[float, ...]]:
    """The colour of a panel's curve and its dashes, in line widths: the same in every picture."""
    return _COLOURS[index % len(_COLOURS)], _DASHES[index % len(_DASHES)]


@dataclass(frozen=True)
class Plot:
    """A box of `width` by `height` pixels, in which x and y run from 0 to 1."""

    width: int
    height: int
    left: int = 44
    top: int = 8
    right: int = 12
    bottom: int = 38

    def points(self, x: Floats, y: Floats) -> str:
        """A `points` attribute. Rounding bounds its length, however many points there are."""
        grid = np.column_stack([x * self.width, (1 - y) * self.height])
        grid = np.rint(grid * _STEPS) / _STEPS
        moved = np.append(True, np.diff(grid, axis=0).any(axis=1))
        return " ".join(f"{across:g},{down:g}" for across, down in grid[moved].tolist())

    def svg(
        self,
        shapes: Sequence[str],
        description: str,
        x_axis: tuple[str, Mapping[float, str]],
        y_axis: tuple[str, Mapping[float, str]] | None = None,
    ) -> str:
        """Draw axes around `shapes`. An axis is its name, and the text at each tick."""
        width, height = self.width, self.height
        lines = [f"M0,0H{width}V{height}H0Z" if y_axis else f"M0,{height}H{width}"]
        texts = [(f'x="{width / 2:g}" y="{height + 33}"', x_axis[0])]
        for x, text in x_axis[1].items():
            lines.append(f"M{x * width:.1f},{height}v4")
            texts.append((f'x="{x * width:.1f}" y="{height + 16}"', text))
        if y_axis:
            texts.append((f'transform="rotate(-90)" x="{-height / 2:g}" y="-32"', y_axis[0]))
            for y, text in y_axis[1].items():
                lines.append(f"M0,{(1 - y) * height:.1f}h-4")
                texts.append((f'x="-7" y="{(1 - y) * height + 4:.1f}" text-anchor="end"', text))
        whole = self.left + width + self.right, self.top + height + self.bottom
        return "".join(
            [
                f'<svg role="img" aria-label="{escaped(description)}" width="{whole[0]}" '
                f'viewBox="{-self.left} {-self.top} {whole[0]} {whole[1]}" font-size="11.5" '
                'text-anchor="middle" fill="currentColor">',
                f'<path d="{"".join(lines)}" fill="none" stroke="#888"/>',
                *(f"<text {place}>{escaped(text)}</text>" for place, text in texts),
                *shapes,
                "</svg>",
            ]
        )


class Curve(NamedTuple):
    """An ROC curve, and what its key says."""

    name: str
    auc: float
    false_positive_fraction: Floats
    true_positive_fraction: Floats


def curves_html(curves: Sequence[Curve], *, localised: bool = False) -> str:
    """One panel of ROC curves, above its key. If `localised`, they are LROC curves."""
    plot = Plot(330, 330)
    shapes = [f'<path d="M0,{plot.height}L{plot.width},0" stroke="#bbb"/>']
    title, area, hits = "ROC curves", "AUC", "True-positive fraction"
    if localised:  # guessing does not reach the diagonal
        shapes, title, area, hits = [], "LROC curves", "Area", "Fraction detected and localised"
    key = []
    for index, (name, auc, x, y) in enumerate(curves):
        colour, dashes = curve_style(index)
        stroke = f'fill="none" stroke="{colour}" stroke-width="2"'
        if dashes:
            lengths = " ".join(f"{2 * length:g}" for length in dashes)
            stroke += f' stroke-dasharray="{lengths}"'
        shapes.append(f'<polyline points="{plot.points(x, y)}" {stroke}/>')
        sample = f'<svg width="34" height="8"><path d="M0,4H34" {stroke}/></svg>'
        words = f"<span>{escaped(name)}</span> <span>{area} {auc:.3f}</span>"
        key.append(f"<div>{sample} {words}</div>")
    ticks = {k / 5: f"{k / 5:g}" for k in range(6)}
    chart = plot.svg(shapes, title, ("False-positive fraction", ticks), (hits, ticks))
    return f'{chart}<div class="key">{"".join(key)}</div>'
