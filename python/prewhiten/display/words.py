"""How numbers, settings and names are written for people."""

import html
import math
from collections.abc import Mapping

__all__ = ["escaped", "printable", "setting_text", "with_interval"]


def printable(text: str) -> str:
    r"""Spell out what could move the cursor, break a row or reverse the text around it.

    >>> print(printable("a\nb"))
    a\nb
    """
    if text.isprintable():
        return text
    return "".join(one if one.isprintable() else ascii(one)[1:-1] for one in text)


def escaped(text: str) -> str:
    """Plain text as HTML."""
    return html.escape(printable(text))


def with_interval(value: float | None, interval: tuple[float, float] | None, digits: int) -> str:
    """An estimate and its limits. A dash stands for what is undefined.

    >>> with_interval(1.234, (math.nan, math.inf), 2)
    '1.23 [-, inf]'
    """
    if value is None or interval is None or math.isnan(value):
        return "-"
    low, high = (_number(limit, digits) for limit in interval)
    return f"{_number(value, digits)} [{low}, {high}]"


def _number(value: float, digits: int) -> str:
    if math.isnan(value):
        return "-"
    return format(value, f"z.{digits}{'f' if abs(value) < 1e6 else 'e'}")


def setting_text(value: object) -> str:
    """A setting, or a dict of them.

    >>> setting_text({"width": 28 / 3, "center": [15.5, 16], "scaled": False})
    'width=9.33333, center=(15.5, 16), scaled=no'
    """
    if isinstance(value, Mapping):
        return ", ".join(f"{name}={_nested(one)}" for name, one in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(map(_nested, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:g}"
    return "none" if value is None else str(value)


def _nested(value: object) -> str:
    text = setting_text(value)
    return f"({text})" if isinstance(value, Mapping | list | tuple) else text
