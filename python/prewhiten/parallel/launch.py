"""Choosing where a program runs: in this process, or on the master of some MPI ranks."""

from collections.abc import Callable
from typing import Any

from prewhiten.errors import InputError
from prewhiten.native import Engine
from prewhiten.parallel.memory import available_memory, memory_size
from prewhiten.parallel.team import Team
from prewhiten.parallel.threads import thread_count

__all__ = ["Communicator", "local_team", "with_team"]

Communicator = Any  # mpi4py's Intracomm; naming it would start MPI


def local_team(threads: int | None, memory: int | str | None, neighbours: int = 1) -> Team:
    """By default, `neighbours` processes share what memory is available."""
    engine = Engine.choose(thread_count(threads))
    if memory is None:
        return Team(engine, available_memory() // neighbours, neighbours)
    return Team(engine, memory_size(memory))


def with_team[Result](
    program: Callable[[Team], Result],
    comm: Communicator | Team | None,
    *,
    threads: int | None,
    memory: int | str | None = None,
    shared_files: bool = False,
    for_workers: Callable[[Result], Result] = lambda result: result,
) -> Result:
    """Run `program` once. Under MPI every rank calls this, and gets the result or the exception.

    `comm` may also be the team of a program that is already running.
    """
    if isinstance(comm, Team):
        return program(comm)
    if comm is not None and not hasattr(comm, "Get_size"):
        raise InputError(f"comm is {comm!r}; give an mpi4py communicator, such as MPI.COMM_WORLD.")
    if comm is None or comm.Get_size() == 1:
        return program(local_team(threads, memory))

    from prewhiten.parallel.cluster import run_on_master

    def fair_team(cores: int, neighbours: int) -> Team:
        return local_team(cores if threads is None else threads, memory, neighbours)

    return run_on_master(
        program, comm, fair_team, shared_files=shared_files, for_workers=for_workers
    )
