"""The exceptions that reach the user, and the commonest check that raises one."""

from numbers import Integral

__all__ = ["DeviceError", "InputError", "whole_number"]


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
