"""Progress bars: silent unless a caller asks for them, and then only on a terminal."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

__all__ = ["shown", "track"]


_wanted = ContextVar("progress wanted", default=False)


@contextmanager
def shown() -> Iterator[None]:
    """Draw bars on standard error for the long steps inside the ``with`` block."""
    token = _wanted.set(True)
    try:
        yield
    finally:
        _wanted.reset(token)


def track[Step](steps: Iterable[Step], label: str, total: int | None = None) -> Iterable[Step]:
    """Return `steps`, wrapped in a bar if one is wanted. Quick loops never draw theirs."""
    if not (_wanted.get() and sys.stderr.isatty()):
        return steps
    from tqdm import tqdm

    layout = "{l_bar}{bar}| {elapsed}<{remaining}"
    return tqdm(steps, desc=label, total=total, delay=0.3, leave=False, bar_format=layout)
