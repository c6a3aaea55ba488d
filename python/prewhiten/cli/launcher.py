"""Noticing that mpiexec or srun started this process, and sharing a command among the ranks."""

import functools
import os
import sys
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


def _require_one_byte_order(size: int, rank: int) -> None:
    """Compare through the text protocol of MPICH's launcher: its library hangs on unlike ranks."""
    if not {"PMI_FD", "MPI_LOCALNRANKS"} <= os.environ.keys():  # only that launcher sets both
        return
    with open(int(os.environ["PMI_FD"]), "r+b", buffering=0, closefd=False) as launcher:

        def ask(command: str) -> dict[str, str]:
            launcher.write(f"cmd={command}\n".encode())
            return dict(field.partition("=")[::2] for field in launcher.readline().decode().split())

        ask("init pmi_version=1 pmi_subversion=1")
        store = ask("get_my_kvsname")["kvsname"]

        def get(key: str) -> str:
            return ask(f"get kvsname={store} key=prewhiten-{key}")["value"]

        ask(f"put kvsname={store} key=prewhiten-order-{rank} value={sys.byteorder}")
        ask("barrier_in")
        if rank == 0:
            orders = {get(f"order-{other}") for other in range(size)}
            ask(f"put kvsname={store} key=prewhiten-orders value={len(orders)}")
        ask("barrier_in")
        if get("orders") != "1":
            ask("finalize")  # or the launcher would kill the master before it has said why
            raise InputError("The ranks differ in byte order; run on machines of one kind.")


def _communicator() -> Any:
    size, rank = launch()
    if size == 1:
        return None
    _require_one_byte_order(size, rank)
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        # Without MPI the master cannot be told, so this rank speaks for itself.
        cause = str(error).splitlines()[0]
        sys.exit(
            f"Error: Rank {rank} cannot start MPI ({cause}). It needs the launcher's MPI library, "
            "and: pip install mpi4py"
        )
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
