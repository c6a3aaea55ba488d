"""Threads on this machine."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

from prewhiten.errors import whole_number

__all__ = ["single_threaded_blas", "thread_count", "usable_cores"]


def usable_cores() -> frozenset[int]:
    if hasattr(os, "sched_getaffinity"):  # macOS lacks it
        return frozenset(os.sched_getaffinity(0))
    return frozenset(range(os.cpu_count() or 1))


def thread_count(requested: int | None = None) -> int:
    """Check a requested number of threads. The default is one for each core we may use."""
    return len(usable_cores()) if requested is None else whole_number("threads", requested, 1)


_controller = cache(ThreadpoolController)  # finding the BLAS libraries takes milliseconds
_lock = threading.Lock()
_limit = ExitStack()
_holders = 0

os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
)


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Hold BLAS to one thread, since its idle threads spin and would take cores from ours.

    The setting belongs to the process, so the last of overlapping callers restores it.
    """
    global _holders
    with _lock:
        if _holders == 0:
            _limit.enter_context(_controller().limit(limits=1, user_api="blas"))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if _holders == 0:
                _limit.close()
