"""What all figures share. They are drawn without pyplot, so need no screen and leave no state."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from prewhiten.turns import process_settings

__all__ = ["as_png", "own_style", "placed_axes"]


@contextmanager
def own_style() -> Iterator[None]:
    """A user's matplotlibrc might send names through TeX, or move what we have placed."""
    with process_settings, matplotlib.style.context(["default", {"font.size": 9}]):
        yield


def as_png(figure: Figure) -> bytes:
    stream = BytesIO()
    figure.savefig(stream, format="png", pil_kwargs={"compress_level": 3})
    return stream.getvalue()


def placed_axes(figure: Figure, left: float, bottom: float, width: float, height: float) -> Axes:
    """Axes placed in inches, since a layout engine draws everything twice."""
    across, up = figure.get_size_inches()
    return figure.add_axes((left / across, bottom / up, width / across, height / up))
