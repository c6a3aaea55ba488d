"""A rank's side of the work: holding parts, and running one task at a time."""

import pickle
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from typing import IO, Any

import numpy as np

from prewhiten.errors import InputError
from prewhiten.native import Engine
from prewhiten.parallel.team import Loader

__all__ = ["Runner", "Store"]


class Runner:
    """Runs tasks on a thread of its own, so that the rank can go on answering messages."""

    def __init__(self, engine: Engine, resources: ExitStack) -> None:
        self._engine, self._thread = engine, resources.enter_context(ThreadPoolExecutor(1))
        resources.callback(engine.stop.set)
        self.total = np.zeros(0)
        self.running: Future[Any] | None = None

    def start(self, work: Callable[..., Any], loaders: Sequence[Loader], arguments: Any) -> None:
        self.running = self._thread.submit(work, self._engine, self.total, loaders, *arguments)

    def has_finished(self) -> bool:
        return self.running is not None and self.running.done()

    def outcome(self) -> tuple[Any, BaseException | None]:
        """Wait for the task, and return its result and its exception."""
        assert self.running is not None
        future, self.running = self.running, None
        error = future.exception()
        return None if error else future.result(), error


class Store:
    """The parts that a worker was given: in memory while there is room, and then on local disk.

    A part's size is None if it need not be kept.
    """

    def __init__(self, resources: ExitStack) -> None:
        self._resources = resources
        self._loaders: dict[int, Loader] = {}
        self._used = 0
        self._spill: IO[bytes] | None = None

    def add(self, key: int, value: Any, size: int | None, room: int) -> None:
        """Hold a part that came from the master."""
        if size is None or self._reserve(size, room):
            self._loaders[key] = lambda: value
            return
        try:
            # The file has no name, so that it goes with the process however that ends.
            self._spill = self._spill or self._resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            place = self._spill.seek(0, 2)
            pickle.dump(value, self._spill, pickle.HIGHEST_PROTOCOL)
            self._spill.flush()
            self._loaders[key] = partial(self._read_back, self._spill, place)
        except OSError as error:
            self._loaders[key] = partial(self._refuse, error)

    def add_file(self, key: int, load: Loader, size: int | None, room: int) -> None:
        """Hold a part that this rank can read for itself, and can read again if room is short."""

        def load_and_keep() -> Any:
            value = load()
            self._loaders[key] = (lambda: value) if size and self._reserve(size, room) else load
            return value

        self._loaders[key] = load if size is None else load_and_keep

    def loader(self, key: int, *, kept: bool) -> Loader:
        return (lambda: self._loaders[key]()) if kept else self._loaders.pop(key)

    def _reserve(self, size: int, room: int) -> bool:
        fits = self._used + size <= room
        self._used += size * fits
        return fits

    @staticmethod
    def _read_back(spill: IO[bytes], place: int) -> Any:
        spill.seek(place)
        return pickle.load(spill)

    @staticmethod
    def _refuse(error: OSError) -> Any:
        raise InputError(
            f"A worker cannot keep its share in {tempfile.gettempdir()} ({error.strerror}). Set "
            "TMPDIR to a disk with more room, or give it more memory."
        )
