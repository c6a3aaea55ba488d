"""Laying out lines of text."""

from collections.abc import Iterable, Sequence
from typing import Any

from prewhiten.arrays import cases_text
from prewhiten.display import Table, printable

__all__ = ["columns", "read_line"]


def columns(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A table with its first column to the left and the others to the right."""
    return Table(header, {"": list(rows)}).text()


def read_line(summary: dict[str, Any]) -> str:
    """Say what shape was read, from an Ensemble's summary."""
    shape = cases_text(summary["cases"], summary["case_shape"])
    return f"Read {printable(summary['name'])}: {shape}."
