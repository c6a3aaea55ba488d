"""How whatever a library raises, warns or logs about a file becomes one message."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from prewhiten.errors import InputError
from prewhiten.io.limits import too_large
from prewhiten.turns import process_settings

__all__ = ["held_log", "reading"]


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Blame the file for any failure inside the block."""
    if path.stat().st_size == 0:
        raise InputError(f"{path} is empty (0 bytes); copy or save it again.")
    try:
        # Real headers often bend their standard. Data that is cut short still raises.
        with process_settings, warnings.catch_warnings(action="ignore"):
            yield
    except InputError, ModuleNotFoundError, PermissionError:
        raise
    except MemoryError as error:
        raise too_large(path) from error
    except Exception as error:  # the libraries raise a dozen kinds for damaged files
        cause = " ".join(str(error).split()).rstrip(".") or type(error).__name__
        raise InputError(
            f"{path} is cut short, damaged or not a {kind} file ({cause:.300}). "
            "Copy or save it again."
        ) from error


@contextmanager
def held_log(name: str) -> Iterator[list[logging.LogRecord]]:
    """Collect a library's log instead of printing it."""
    records: list[logging.LogRecord] = []

    def hold(record: logging.LogRecord) -> bool:
        records.append(record)
        return False

    logger = logging.getLogger(name)
    logger.addFilter(hold)
    try:
        yield records
    finally:
        logger.removeFilter(hold)
