"""Laying out lines of text."""

from collections.abc import Iterable, Sequence
from typing import Any

from prewhiten.arrays import cases_text

__all__ = ["columns", "read_line"]


def columns(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A table with its first column to the left and the others to the right."""
    table = [[_printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in table
    )


def read_line(summary: dict[str, Any]) -> str:
    """Say what shape was read, from an Ensemble's summary."""
    shape = cases_text(summary["cases"], summary["case_shape"])
    return f"Read {_printable(summary['name'])}: {shape}."


def _printable(text: str) -> str:
    """A name from a file must not move the cursor or break a row."""
    return text if text.isprintable() else repr(text)
