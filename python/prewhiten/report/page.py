"""A self-contained HTML page, made of sections of text, tables and pictures.

It knows nothing of what it shows. Every `str` is plain text, which the template escapes.
"""

import base64
import platform
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from importlib.resources import files
from pathlib import Path
from typing import ClassVar

import jinja2
import numpy as np
from markupsafe import Markup

from prewhiten import __version__
from prewhiten.display import Table, printable

__all__ = ["PAGE", "Block", "Chart", "Frames", "Gallery", "Page", "Picture", "Section", "versions"]

PAGE = "report.html"


@dataclass(frozen=True)
class Picture:
    """A PNG, shown `width` pixels wide where the window allows."""

    png: bytes
    description: str
    width: int
    kind: ClassVar = "picture"


@dataclass(frozen=True)
class Chart:
    """Markup from `prewhiten.display`, under a title."""

    title: str
    markup: Markup
    kind: ClassVar = "chart"


@dataclass(frozen=True)
class Frames:
    """Images on one colour scale, with their pixels left square. Descriptions become labels."""

    title: str
    pictures: Sequence[Picture]
    scale: bytes  # a PNG of the colours, from the first limit to the second
    limits: tuple[str, str]
    note: str = ""
    kind: ClassVar = "images"


@dataclass(frozen=True)
class Gallery:
    """Charts or frames side by side, as many as fit."""

    title: str
    items: Sequence[Chart] | Sequence[Frames]
    kind: ClassVar = "gallery"


Block = str | Table | Picture | Gallery


@dataclass(frozen=True)
class Section:
    """A heading, a sentence or two on how to read what follows, and the blocks."""

    title: str
    note: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Page:
    """Sections with nothing in them are left out."""

    title: str
    summary: Sequence[str]
    cautions: Sequence[str]
    sections: Sequence[Section]

    def html(self) -> str:
        environment = jinja2.Environment(
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            finalize=_shown,
        )
        environment.filters["data_uri"] = _data_uri
        environment.tests["table"] = lambda block: isinstance(block, Table)
        source = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
        return environment.from_string(source).render(
            page=self, version=__version__, today=date.today().isoformat()
        )

    def write(self, path: Path) -> None:
        path.write_text(self.html(), encoding="utf-8")


def versions() -> dict[str, str]:
    """The software behind the numbers."""
    import scipy

    return {
        "prewhiten": __version__,
        "Python": platform.python_version(),
        "NumPy": np.__version__,
        "SciPy": scipy.__version__,
        "System": f"{platform.system()} {platform.machine()}",
    }


def _shown(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _data_uri(png: bytes) -> Markup:
    return Markup("data:image/png;base64," + base64.b64encode(png).decode("ascii"))
