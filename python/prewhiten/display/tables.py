"""A table of text, which a terminal, a notebook and the report all show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from prewhiten.display.words import escaped, printable

__all__ = ["Table"]

# Inline, since a notebook has none of the report's styles.
_LEFT = ' style="text-align:left"'
_UNBROKEN = ' style="white-space:nowrap"'


@dataclass(frozen=True)
class Table:
    """Rows of text. The first `labels` columns hold words, and the others numbers.

    Attributes
    ----------
    header
        The columns' names, or nothing for a list of names and values.
    parts
        The rows under each subheading. An empty subheading is not shown.
    """

    header: Sequence[str]
    parts: Mapping[str, Sequence[Sequence[str]]]
    labels: int = 1

    @classmethod
    def of_facts(cls, facts: Mapping[str, str]) -> Self:
        return cls((), {"": list(facts.items())}, labels=2)

    def __bool__(self) -> bool:
        return any(self.parts.values())

    def only(self, *columns: int) -> Self:
        """These columns, which start with the labels."""
        parts = {
            heading: [[row[k] for k in columns] for row in part]
            for heading, part in self.parts.items()
        }
        return replace(self, header=[self.header[k] for k in columns], parts=parts)

    def text(self) -> str:
        """The table in aligned columns."""
        rows = [row for row in (self.header, *(r for p in self.parts.values() for r in p)) if row]
        indent = "  " * any(self.parts)
        widths = [max(len(printable(cell)) for cell in cells) for cells in zip(*rows, strict=True)]

        def line(row: Sequence[str], before: str, after: str) -> str:
            first, *others = (
                (str.ljust if k < self.labels else str.rjust)(printable(cell), widths[k])
                for k, cell in enumerate(row)
            )
            return "  ".join([before + first + after, *others]).rstrip()

        lines = [line(self.header, "", indent)] if self.header else []
        for heading, part in self.parts.items():
            lines += [printable(heading)] if heading else []
            lines += [line(row, indent, "") for row in part]
        return "\n".join(lines)

    def html(self) -> str:
        lines = ["<table>" if self.header else '<table class="facts">']
        if self.header:
            lines.append(f"<thead>{self._row('th', self.header)}</thead>")
        for heading, part in self.parts.items():
            lines.append("<tbody>")
            if heading and part:
                lines.append(
                    f'<tr><th colspan="{len(part[0])}"{_LEFT}>{escaped(heading)}</th></tr>'
                )
            lines += [*(self._row("td", row) for row in part), "</tbody>"]
        return "\n".join([*lines, "</table>"])

    def _row(self, tag: str, row: Sequence[str]) -> str:
        cells = [f'<{tag} class="label"{_LEFT}>{escaped(c)}</{tag}>' for c in row[: self.labels]]
        cells += [f"<{tag}>{_with_limits_whole(c)}</{tag}>" for c in row[self.labels :]]
        return f"<tr>{''.join(cells)}</tr>"


def _with_limits_whole(cell: str) -> str:
    """In a narrow column an interval moves under its estimate, and neither is broken."""
    value, bracket, limits = escaped(cell).partition(" [")
    whole = f"<span{_UNBROKEN}>{value}</span>"
    return f'{whole} <span class="limits"{_UNBROKEN}>[{limits}</span>' if bracket else whole
