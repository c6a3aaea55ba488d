"""Which kernels run, on how many threads; and making a long call that Ctrl-C can stop."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Self

from prewhiten.errors import InputError
from prewhiten.native.library import check, ffi, lib
from prewhiten.progress import track

__all__ = ["Engine", "available_backends", "backend_note"]

# A call that costs less than reading this many values ends in milliseconds, and is made directly.
_QUICK_COST = 6e7
_POLL_SECONDS = 0.05


@cache
def _backend_names() -> dict[str, Any]:
    """Each name, with the library's own copy of it."""
    names: dict[str, Any] = {}
    while name := lib.pw_backend_name(len(names)):
        names[ffi.string(name).decode()] = name
    return names


def available_backends() -> list[str]:
    """The back ends that this CPU can run, fastest first."""
    return list(_backend_names())


def backend_note() -> str:
    """Why the first of them is the fastest on offer."""
    return str(ffi.string(lib.pw_backend_note()).decode())


@dataclass(frozen=True)
class Engine:
    """A back end and a number of threads. Setting `stop` cancels its calls, from any thread."""

    backend: str
    threads: int
    stop: threading.Event = field(default_factory=threading.Event)

    @classmethod
    def choose(cls, threads: int) -> Self:
        """Take the back end that PREWHITEN_BACKEND names, or else the fastest."""
        available = available_backends()
        backend = os.environ.get("PREWHITEN_BACKEND") or available[0]
        if backend not in available:
            raise InputError(
                f"PREWHITEN_BACKEND is {backend!r}, which this machine cannot run. "
                f"Unset it, or choose from: {', '.join(available)}."
            )
        return cls(backend, threads)

    def call(self, function: Callable[..., int], *arguments: Any, cost: float, label: str) -> None:
        """Call ``function(run, *arguments)`` and check its status."""
        self._require_wanted()
        run = ffi.new("pw_run *", [_backend_names()[self.backend], min(self.threads, 2**31 - 1)])
        if cost < _QUICK_COST:
            check(function(run, *arguments))
            return
        # Python handles signals only between its own instructions, so this thread just watches.
        with ThreadPoolExecutor(1) as pool:
            try:
                future = pool.submit(function, run, *arguments)
                for percent in track(range(100), label):
                    while not future.done() and 100 * run.steps_done <= percent * run.steps:
                        wait([future], _POLL_SECONDS)
                        self._require_wanted()
                check(future.result())
            finally:
                run.stop = 1

    def _require_wanted(self) -> None:
        if self.stop.is_set():
            raise CancelledError
