"""The settings that follow an observer's name, as in ``cho-lg:width=9.3,count=5``."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from prewhiten.errors import InputError

__all__ = ["Setting", "Settings", "number", "one_of", "parse_settings", "whole_number"]

Settings = dict[str, Any]


class Setting(NamedTuple):
    """A default of None is left for the observer to fill in."""

    default: Any
    parse: Callable[[str], Any]  # raises ValueError
    expected: str


def one_of(*words: str) -> Setting:
    """The first word is the default."""
    expected = f"{', '.join(words[:-1])} or {words[-1]}"
    return Setting(words[0], lambda text: words[words.index(text)], expected)


def number(least: float, most: float, default: float | None = None) -> Setting:
    return Setting(default, _within(float, least, most), f"a number from {least:g} to {most:g}")


def whole_number(least: int, most: int, default: int | None = None) -> Setting:
    return Setting(default, _within(int, least, most), f"a whole number from {least} to {most}")


def _within(convert: Callable[[str], float], least: float, most: float) -> Callable[[str], float]:
    def parse(text: str) -> float:
        value = convert(text)
        if not least <= value <= most:
            raise ValueError(text)
        return value

    return parse


def parse_settings(name: str, text: str, known: Mapping[str, Setting]) -> Settings:
    """Read ``key=value,key=value``, and return only the settings that it gives."""
    given: Settings = {}
    for item in filter(None, map(str.strip, text.split(","))):
        key, _, value = (part.strip() for part in item.partition("="))
        if key not in known:
            offer = f"Its settings are {', '.join(known)}" if known else "It takes none"
            comma = " Write decimals with a point." * key.isdecimal()
            raise InputError(f"The observer {name} has no setting {key!r}. {offer}.{comma}")
        if key in given:
            raise InputError(f"The observer {name} has {key} twice; give it once.")
        try:
            given[key] = known[key].parse(value)
        except ValueError:
            raise InputError(
                f"The observer {name} has {key}={value}; give {known[key].expected}."
            ) from None
    return given
