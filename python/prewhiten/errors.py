"""The exceptions that reach the user."""

__all__ = ["DeviceError", "InputError"]


class InputError(ValueError):
    """Bad input. The message names what was given, what is wrong with it and what to do."""


class DeviceError(RuntimeError):
    """The native library failed, as when an SPU stops. The message says how."""
