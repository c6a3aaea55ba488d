"""Running jobs over MPI ranks. Rank 0 runs the program, and deals tasks to whichever rank is idle.

Only the main thread calls MPI. It polls between naps, since MPI's own waiting would take a core.
"""

import pickle
import socket
import sys
import time
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from mpi4py import MPI
from mpi4py.run import set_abort_status
from mpi4py.util import pkl5

from prewhiten.arrays import Floats
from prewhiten.native import Engine
from prewhiten.parallel.team import Job, Part, Team
from prewhiten.parallel.threads import single_threaded_blas, usable_cores
from prewhiten.parallel.worker import Runner, Store
from prewhiten.progress import track

__all__ = ["Member", "fair_share", "run_on_master"]

MASTER = 0
_MASTER_COMPUTES_UP_TO = 4  # ranks; with more, dealing keeps it busy
_VALUES_A_REDUCTION = 1 << 16
_SHORTEST_NAP, _LONGEST_NAP = 5e-5, 2e-3  # seconds
_BRISK_SECONDS = 1.0  # a message that takes longer has probably met a stalled rank
_FORWARDING_SECONDS = 0.2  # for the launcher to pass a message on, before an abort ends it


class Member(NamedTuple):
    """What each rank tells the others about itself."""

    host: str
    cores: frozenset[int]


def fair_share(members: list[Member], rank: int) -> tuple[int, int]:
    """A rank's threads, and the number of ranks that share its machine's memory."""
    own = members[rank]
    neighbours = [member for member in members if member.host == own.host]
    rivals = sum(bool(member.cores & own.cores) for member in neighbours)
    return max(1, len(own.cores) // rivals), len(neighbours)


def _wait_for[Result](find: Callable[[], Result | None]) -> Result:
    nap = _SHORTEST_NAP
    while (found := find()) is None:
        time.sleep(nap)
        nap = min(1.2 * nap, _LONGEST_NAP)
    return found


def _sum_on_master(channel: pkl5.Intracomm, total: Floats) -> None:
    """In pieces, since MPI makes temporary copies of whatever it reduces."""
    values = total.reshape(-1)
    for first in range(0, values.size, _VALUES_A_REDUCTION):
        piece = values[first : first + _VALUES_A_REDUCTION]
        sent, received = (MPI.IN_PLACE, piece) if channel.rank == MASTER else (piece, None)
        channel.Reduce(sent, received, root=MASTER)


def run_on_master[Result](
    program: Callable[[Team], Result],
    comm: MPI.Intracomm,
    local_team: Callable[[int, int], Team],
    *,
    shared_files: bool,
    for_workers: Callable[[Result], Result],
) -> Result:
    """Every rank calls this. All return, or all raise the first exception of any.

    ``local_team(threads, neighbours)`` gives a rank's own resources, from its fair share.
    """
    with ExitStack() as resources:
        channel = pkl5.Intracomm(comm.Dup())  # carries arrays of any size without copying them
        resources.enter_context(single_threaded_blas())
        try:
            result, error = _take_part(
                program, channel, local_team, resources, shared_files, for_workers
            )
        except (KeyboardInterrupt, SystemExit) as interruption:
            set_abort_status(interruption)  # the others may never answer, so do not wait at exit
            raise
        except Exception as fault:
            # The exchange itself broke, so no other rank can be told, and they would wait for ever.
            print(f"Error: Rank {channel.rank} failed: {fault!r}", file=sys.stderr, flush=True)
            time.sleep(_FORWARDING_SECONDS)
            channel.Abort(1)
    channel.Free()
    if error:
        raise error
    return result  # type: ignore[no-any-return]


def _take_part[Result](
    program: Callable[[Team], Result],
    channel: pkl5.Intracomm,
    local_team: Callable[[int, int], Team],
    resources: ExitStack,
    shared_files: bool,
    for_workers: Callable[[Result], Result],
) -> tuple[Any, BaseException | None]:
    """Meet the other ranks, then lead or serve. Return the program's result and exception."""
    members = channel.allgather(Member(socket.gethostname(), usable_cores()))
    try:
        own = local_team(*fair_share(members, channel.rank))
        report: Any = (own.engine.backend, own.memory)
    except Exception as error:
        report = _for_sending(error, channel.rank)
    reports = channel.allgather(report)
    if failure := next((one for one in reports if isinstance(one, Exception)), None):
        return None, failure
    runner = Runner(own.engine, resources)
    if channel.rank != MASTER:
        return _serve(channel, runner, Store(resources), own)
    return _Cluster(channel, runner, own, reports, shared_files).lead(program, for_workers)


def _for_sending(error: BaseException, rank: int) -> BaseException:
    """An exception that another rank can rebuild, and that says where it arose."""
    try:
        error = pickle.loads(pickle.dumps(error))
    except Exception:
        error = RuntimeError(repr(error))
    if rank != MASTER:
        error.add_note(f"(on rank {rank}, {socket.gethostname()})")
    return error


def _serve(channel: pkl5.Intracomm, runner: Runner, store: Store, own: Team) -> tuple[Any, Any]:
    """Follow the master's orders until it sends the program's outcome."""
    while True:
        _wait_for(lambda: channel.iprobe(MASTER) or runner.has_finished() or None)
        if runner.has_finished():
            result, error = runner.outcome()
            channel.send((result, error and _for_sending(error, channel.rank)), MASTER)
            continue
        match channel.recv(source=MASTER):
            case "begin", shape:
                runner.total = np.zeros(shape)
            case "part", key, value, size, room:
                store.add(key, value, size, room)
            case "file", key, load, size, room:
                store.add_file(key, partial(load, own.engine), size, room)
            case "task", work, keys, arguments:
                runner.start(work, [store.loader(key, kept=kept) for key, kept in keys], arguments)
            case ("sum",):
                _sum_on_master(channel, runner.total)
            case ("stop",):
                own.engine.stop.set()
            case "end", result, error:
                return result, error
        value = arguments = None  # a part that is not kept goes when its task ends


class _Cluster(Team):
    """The master's view of the ranks. Once the program has ended, it works alone."""

    def __init__(
        self,
        channel: pkl5.Intracomm,
        runner: Runner,
        own: Team,
        teams: list[tuple[str, int]],
        shared_files: bool,
    ) -> None:
        super().__init__(own.engine, min(memory for _, memory in teams), own.sharers)
        self.backends, self.tasks = [backend for backend, _ in teams], [0] * len(teams)
        self.shares_files = shared_files
        self._channel, self._runner, self._memories = channel, runner, [size for _, size in teams]
        self._workers = range(1, channel.size)
        self._busy: dict[int, int] = {}  # the task that each rank has
        self._holders: dict[Part, set[int]] = {}

    @property
    def ranks(self) -> int:
        return len(self._workers) + 1

    def lead[Result](
        self, program: Callable[[Team], Result], for_workers: Callable[[Result], Result]
    ) -> tuple[Result | None, Exception | None]:
        try:
            result, error = program(self), None
            self._tell_workers("end", for_workers(result), None)
        except Exception as failure:
            result, error = None, failure
            self.engine.stop.set()
            self._tell_workers("stop")
            while self._busy:
                self._receive()
            self._tell_workers("end", None, _for_sending(failure, MASTER))
        self._workers, self.engine = range(0), Engine(self.engine.backend, self.engine.threads)
        self._holders.clear()
        return result, error

    def run(self, job: Job) -> Floats:
        if not self._workers:
            return super().run(job)
        total = self._runner.total = np.zeros(job.total_shape)
        self._tell_workers("begin", job.total_shape)
        takers = [*self._workers, *[MASTER] * (self.ranks <= _MASTER_COMPUTES_UP_TO)]
        waiting = self._queues(job)
        self.tasks = [0] * self.ranks

        for _ in track(job.tasks, job.label):
            for rank in takers:
                if rank not in self._busy and (queue := waiting[rank] or waiting[None]):
                    self._start(job, queue.popleft(), rank)
            index, result, error = self._receive()
            if error:
                raise error
            job.collect(index, result)

        if total.size:
            self._tell_workers("sum")
            _sum_on_master(self._channel, total)
        return total

    def _queues(self, job: Job) -> dict[int | None, deque[int]]:
        """The tasks that wait for each rank, and under None those that any may take."""
        waiting: dict[int | None, deque[int]] = {key: deque() for key in (None, *range(self.ranks))}
        for index, task in enumerate(job.tasks):
            holders = self._holders.get(task.parts[0], ()) if job.pinned else ()
            waiting[min(holders, default=None)].append(index)
        return waiting

    def _start(self, job: Job, index: int, rank: int) -> None:
        task = job.tasks[index]
        for part in task.parts:
            if rank not in self._holders.get(part, ()):
                self._hand_over(part, rank)
        if rank == MASTER:
            loaders = [part.loader(self.engine) for part in task.parts]
            self._runner.start(job.work, loaders, task.arguments)
        else:
            keys = [(id(part), part.kept) for part in task.parts]
            self._send(("task", job.work, keys, task.arguments), rank)
        self._busy[rank] = index
        self.tasks[rank] += 1

    def _hand_over(self, part: Part, rank: int) -> None:
        if rank != MASTER:
            # A third of the room is for parts that stay; the rest, for the task in hand.
            room = self._memories[rank] - self.memory + self.room // 3
            is_read_there = self.shares_files and part.from_files
            kind, content = (
                ("file", part.load) if is_read_there else ("part", part.load(self.engine))
            )
            size = part.nbytes if part.kept and not (is_read_there and part.is_mapped) else None
            self._send((kind, id(part), content, size, room), rank)
        if part.kept:
            self._holders.setdefault(part, set()).add(rank)

    def _receive(self) -> tuple[int, Any, BaseException | None]:
        """Wait for any rank's task, and return its index, its result and its exception."""
        status = MPI.Status()

        def finished_rank() -> int | None:
            if self._channel.iprobe(status=status):
                return status.source
            return MASTER if self._runner.has_finished() else None

        rank = _wait_for(finished_rank)
        result, error = (
            self._runner.outcome() if rank == MASTER else self._channel.recv(source=rank)
        )
        return self._busy.pop(rank), result, error

    def _tell_workers(self, *message: Any) -> None:
        for rank in self._workers:
            self._send(message, rank)

    def _send(self, message: tuple[Any, ...], rank: int) -> None:
        """Wait in Python, where a signal can end the wait. A transfer moves only while polled."""
        request, start = self._channel.isend(message, rank), time.monotonic()
        while not request.test()[0]:
            if time.monotonic() - start > _BRISK_SECONDS:
                time.sleep(_SHORTEST_NAP)
