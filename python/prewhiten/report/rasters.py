"""Templates as colour-mapped PNGs, a pixel for a pixel: far quicker than figures with axes."""

import math
from functools import cache
from io import BytesIO
from typing import NamedTuple, Self

import numpy as np
from matplotlib import colormaps
from numpy.typing import NDArray
from PIL import Image

from prewhiten.arrays import Floats
from prewhiten.observers import Observer
from prewhiten.report.page import Frames, Picture

__all__ = ["template_frames", "template_sheet"]

Levels = NDArray[np.uint8]

_ZERO = 127  # levels run from 0 to twice this
_GAP = 255  # the level left over, for the lines between frames
_LONGEST_SIDE = 256  # of a frame in the page; a longer one is reduced
_SHEET_SIDE = 512  # a smaller sheet is enlarged towards this, since viewers blur what they enlarge


def template_frames(title: str, observer: Observer, most_pixels: int) -> Frames:
    """The template for the page. Past `most_pixels`, only evenly spaced frames are shown."""
    stack, notes = _distinct_frames(observer), []
    if observer.sums_frames:
        notes.append("In every frame.")
    scale = _Scale.of(stack)
    if scale.power != 1:
        notes.append("Square-root scale.")
    factor = math.ceil(max(stack.shape[1:]) / _LONGEST_SIDE)
    room = max(2, most_pixels * factor**2 // stack[0].size)
    shown = np.linspace(0, len(stack) - 1, min(len(stack), room)).round().astype(int)
    if len(shown) < len(stack):
        notes.append(f"{len(shown)} of {len(stack)} frames; the PNG file has them all.")
    if factor > 1:
        notes.append(f"Each {factor} x {factor} block shows its strongest pixel.")
    rows, columns = stack.shape[1:]
    side = 128 if len(shown) == 1 else 100 if len(shown) <= 9 else 68
    width = max(4, round(side * columns / max(rows, columns)))
    pictures = [
        Picture(_png(scale.levels(_reduced(stack[k], factor))), f"Frame {k}", width) for k in shown
    ]
    bar = _png(scale.levels(np.linspace(-1, 1, 65)[None] * scale.extreme))
    limits = f"{-scale.extreme:z.2g}", f"{scale.extreme:.2g}"
    return Frames(title, pictures, bar, limits, " ".join(notes))


def template_sheet(observer: Observer) -> bytes:
    """A PNG of every frame, in reading order and on one scale."""
    stack = _distinct_frames(observer)
    count, rows, columns = stack.shape
    across = math.ceil(math.sqrt(count))
    sheet = np.full((math.ceil(count / across), rows + 1, across, columns + 1), _GAP, np.uint8)
    scale = _Scale.of(stack)
    for k, frame in enumerate(stack):
        sheet[k // across, :rows, k % across, :columns] = scale.levels(frame)
    levels = sheet.reshape(-1, across * (columns + 1))[:-1, :-1]
    zoom = max(1, _SHEET_SIDE // max(levels.shape))
    return _png(levels.repeat(zoom, axis=0).repeat(zoom, axis=1))


def _distinct_frames(observer: Observer) -> Floats:
    stack: Floats = observer.template.reshape(-1, *observer.template.shape[-2:])
    return stack[:1] if observer.long_exposure else stack


class _Scale(NamedTuple):
    """Colours symmetric about zero."""

    extreme: float
    power: float

    @classmethod
    def of(cls, stack: Floats) -> Self:
        """Linear, unless a few strong pixels, such as a planet's, would leave the rest blank."""
        extreme = float(max(stack.max(), -stack.min()))
        strong = sum(np.count_nonzero(np.abs(frame) > extreme / 10) for frame in stack)
        return cls(extreme, 0.5 if 0 < strong < stack.size / 50 else 1)

    def levels(self, values: Floats) -> Levels:
        signed = np.copysign(np.abs(values / (self.extreme or 1)) ** self.power, values)
        levels: Levels = np.rint(_ZERO * (1 + signed)).astype(np.uint8)
        return levels


def _reduced(frame: Floats, factor: int) -> Floats:
    """Each block's strongest value, because an average would wash out a point."""
    if factor == 1:
        return frame
    padded = np.pad(frame, [(0, -size % factor) for size in frame.shape])
    blocks = padded.reshape(len(padded) // factor, factor, -1, factor)
    high, low = blocks.max(axis=(1, 3)), blocks.min(axis=(1, 3))
    strongest: Floats = np.where(high >= -low, high, low)
    return strongest


@cache
def _palette() -> bytes:
    colours = colormaps["RdBu_r"](np.linspace(0, 1, 2 * _ZERO + 1), bytes=True)
    return bytes(colours[:, :3].tobytes()) + bytes([160, 160, 160])


def _png(levels: Levels) -> bytes:
    image, stream = Image.fromarray(levels), BytesIO()
    image.putpalette(_palette())
    image.save(stream, "PNG", compress_level=3)
    return stream.getvalue()
