"""The exception for anything that the user can put right."""

__all__ = ["InputError"]


class InputError(ValueError):
    """Bad input. The message names what was given, what is wrong with it and what to do."""
