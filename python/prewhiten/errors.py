"""The exceptions that reach the user, and the commonest checks that raise one."""

import math
from collections.abc import Collection
from numbers import Integral, Real

__all__ = ["DeviceError", "InputError", "one_of", "real_number", "whole_number"]


class InputError(ValueError):
    """Bad input. The message names what was given, what is wrong with it and what to do."""


class DeviceError(RuntimeError):
    """The native library failed, as when an SPU stops. The message says how."""


def whole_number(name: str, value: object, least: int, most: int | None = None) -> int:
    if isinstance(value, Integral) and not isinstance(value, bool):
        number = int(value)
        if least <= number and (most is None or number <= most):
            return number
    span = f", {least} or more" if most is None else f" from {least} to {most:,}"
    raise InputError(f"{name} is {value!r}; give a whole number{span}.")


def real_number(
    name: str,
    value: object,
    least: float = -math.inf,
    most: float = math.inf,
    *,
    exclusive: bool = False,
    kind: str = "a number",
) -> float:
    """A finite number within the limits; if `exclusive`, not on them. Messages ask for `kind`."""
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        is_within = least < number < most if exclusive else least <= number <= most
        if is_within and math.isfinite(number):
            return number
    if most < math.inf:
        span = f" between {least:g} and {most:g}" if exclusive else f" from {least:g} to {most:g}"
    elif least > -math.inf:
        span = f" above {least:g}" if exclusive else f", {least:g} or more"
    else:
        span = ""
    raise InputError(f"{name} is {value!r}; give {kind}{span}.")


def one_of(kind: str, value: object, choices: Collection[str]) -> str:
    if isinstance(value, str) and value in choices:
        return value
    raise InputError(f"There is no {kind} {value!r}; choose from {', '.join(choices)}.")
