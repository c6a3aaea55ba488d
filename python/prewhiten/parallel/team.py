"""Running the tasks of a pass in this process. cluster.py runs the same tasks over MPI ranks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise, starmap
from typing import Any, NamedTuple

import numpy as np

from prewhiten.arrays import Floats
from prewhiten.native import Engine
from prewhiten.progress import track

__all__ = ["Job", "Loader", "Part", "Task", "Team"]

Loader = Callable[[], Any]

_MOST_PART_BYTES = 1 << 29  # a larger part is no faster, and keeps Ctrl-C waiting while it loads


@dataclass(frozen=True, eq=False)
class Part:
    """A large input, loaded only for a task that needs it, and sent to a rank at most once."""

    load: Callable[[Engine], Any]
    nbytes: int
    kept: bool = False  # whether later tasks will need it again
    from_files: bool = False  # whether `load` is small to send, and works wherever the files are
    is_mapped: bool = False  # whether `load` then costs nothing, so that nothing need be held

    def loader(self, engine: Engine) -> Loader:
        return partial(self.load, engine)


class Task(NamedTuple):
    parts: Sequence[Part]
    arguments: tuple[Any, ...] = ()


class Job(NamedTuple):
    """Tasks that may run in any order, on any rank.

    Each runs ``work(engine, total, loaders, *arguments)``, with a loader for each of its parts, and
    its result goes to ``collect(index, result)``. It may add to `total`, which the ranks sum.
    """

    label: str
    work: Callable[..., Any]
    tasks: Sequence[Task]
    collect: Callable[[int, Any], None] = lambda _index, _result: None
    total_shape: tuple[int, ...] = (0,)
    pinned: bool = False  # whether a task must go where its first part already is


class Team:
    """The kernels and the memory that a computation may use.

    Attributes
    ----------
    memory, room
        Bytes for each process; and those left for parts, once the caller has set aside its own.
    sharers
        The processes among which this machine's memory was divided. A file that they all map is in
        it only once.
    backends, tasks
        For each rank: its back end, and its tasks in the last job.
    """

    shares_files = False

    def __init__(self, engine: Engine, memory: int, sharers: int = 1) -> None:
        self.engine, self.sharers = engine, sharers
        self.memory = self.room = memory
        self.backends, self.tasks = [engine.backend], [0]

    @property
    def ranks(self) -> int:
        return 1

    @property
    def copies(self) -> int:
        """Parts in memory at once: one, a freed one that the allocator keeps, and one to send."""
        return 2 if self.ranks == 1 else 3

    def alone(self) -> Team:
        """This process by itself, with the room that is left."""
        team = Team(self.engine, self.memory, self.sharers)
        team.room = self.room
        return team

    def cut(
        self, count: int, bytes_each: int, *, unit: int = 1, most: int | None = None
    ) -> list[slice]:
        """Cut items into runs of whole units, each of which fits in the room as one part."""
        largest = min(self.room // self.copies, _MOST_PART_BYTES)
        fitting = min(largest // bytes_each if bytes_each else count, most or count)
        if fitting >= count and self.ranks == 1:
            return [slice(0, count)]
        ends = [0]
        while (left := count - ends[-1]) > 0:
            # Runs shorten towards the end, so that fast and slow ranks finish together.
            share = count if self.ranks == 1 else max(left // 2, count // 16) // self.ranks
            ends.append(min(count, ends[-1] + max(1, min(share, fitting) // unit) * unit))
        return [*starmap(slice, pairwise(ends))]

    def run(self, job: Job) -> Floats:
        """Run every task, and return the total."""
        total = np.zeros(job.total_shape)
        for index, task in enumerate(track(job.tasks, job.label) if job.tasks[1:] else job.tasks):
            loaders = [part.loader(self.engine) for part in task.parts]
            job.collect(index, job.work(self.engine, total, loaders, *task.arguments))
        self.tasks = [len(job.tasks)]
        return total
