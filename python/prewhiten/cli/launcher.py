"""Noticing that mpiexec or srun started this process, and sharing a command among the ranks."""

import functools
import os
from collections.abc import Callable
from typing import Any, NamedTuple

from prewhiten.errors import InputError

__all__ = ["launch", "over_ranks"]

# Size and rank, as set by MPICH and its relatives, by Open MPI, and by srun.
_VARIABLES = [
    ("PMI_SIZE", "PMI_RANK"),
    ("OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"),
    ("SLURM_STEP_NUM_TASKS", "SLURM_PROCID"),
]


class Launch(NamedTuple):
    size: int = 1
    rank: int = 0


def launch() -> Launch:
    """Read it from the environment, since merely importing MPI starts it."""
    if os.environ.get("PREWHITEN_MPI") != "0":
        for names in _VARIABLES:
            values = [os.environ.get(name, "") for name in names]
            if all(map(str.isdecimal, values)):
                return Launch(*map(int, values))
    return Launch()


def _communicator() -> Any:
    size = launch().size
    if size == 1:
        return None
    try:
        from mpi4py import MPI
    except RuntimeError as error:
        raise InputError(
            "mpi4py finds no MPI library; install the one that the launcher belongs to."
        ) from error
    if MPI.COMM_WORLD.size != size:
        raise InputError(
            f"The launcher started {size} processes, but mpi4py's library ({MPI.get_vendor()[0]}) "
            f"counts {MPI.COMM_WORLD.size}. Use that library's own launcher or, if the processes "
            "are separate jobs, set PREWHITEN_MPI=0."
        )
    return MPI.COMM_WORLD


def over_ranks(command: Callable[..., None]) -> Callable[..., None]:
    """Run `command` on the master, with the other ranks at its service as the keyword `comm`."""

    @functools.wraps(command)
    def shared(*, threads: int | None, **settings: Any) -> None:
        from prewhiten.parallel import with_team

        resources = {
            name: settings.pop(name) for name in ("memory", "shared_files") if name in settings
        }
        with_team(
            lambda team: command(comm=team, **settings),
            _communicator(),
            threads=threads,
            **resources,
        )

    return shared
