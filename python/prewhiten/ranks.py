"""Noticing that mpiexec or srun started this process, and starting MPI if all ranks can.

This is outside `parallel`, which loads NumPy, because even --help must know its rank.
"""

import functools
import os
import sys
from importlib import import_module
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from prewhiten.errors import InputError

__all__ = ["launch", "world"]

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


def _load_library(rank: int) -> str:
    """Load MPI without starting it. Return what is wrong, if anything."""
    try:
        import mpi4py

        mpi4py.rc(initialize=False, finalize=True)
        import_module("mpi4py.MPI")
    except (ImportError, RuntimeError) as error:
        return (
            f"Rank {rank} cannot start MPI ({str(error).splitlines()[0][:200]}). It needs the "
            "launcher's MPI library, and: pip install mpi4py"
        )
    return ""


def _require_all_ready(size: int, rank: int, trouble: str) -> None:
    """Agree through the text protocol of MPICH's launcher, before its library is started.

    The library waits for ever on a rank of another byte order, and may on one that has left.
    """
    with open(int(os.environ["PMI_FD"]), "r+b", buffering=0, closefd=False) as launcher:

        def ask(command: str) -> dict[str, str]:
            launcher.write(f"cmd={command}\n".encode())
            return dict(field.partition("=")[::2] for field in launcher.readline().decode().split())

        ask("init pmi_version=1 pmi_subversion=1")
        store = ask("get_my_kvsname")["kvsname"]

        def put(key: object, text: str) -> None:
            ask(f"put kvsname={store} key=prewhiten-{key} value=.{quote(text)}")

        def get(key: object) -> str:
            return unquote(ask(f"get kvsname={store} key=prewhiten-{key}")["value"][1:])

        put(rank, trouble or sys.byteorder)
        ask("barrier_in")
        if rank == 0:
            reports = {get(other) for other in range(size)}
            mixed = "The ranks differ in byte order; run on machines of one kind."
            put("verdict", min(reports - {"little", "big"}, default=mixed * (len(reports) > 1)))
        ask("barrier_in")
        if verdict := get("verdict"):
            ask("finalize")  # or the launcher would kill the master before it has said why
            raise InputError(verdict)


@functools.cache
def world() -> Any:
    """Start MPI, and return the communicator of all ranks; or None if there is no other rank.

    Every rank calls this before it imports mpi4py's MPI, which would start it without any check.
    """
    size, rank = launch()
    if size == 1:
        return None
    trouble = _load_library(rank)
    if {"PMI_FD", "MPI_LOCALNRANKS"} <= os.environ.keys():  # only MPICH's launcher sets both
        _require_all_ready(size, rank, trouble)
    elif trouble:
        sys.exit(f"Error: {trouble}")  # the master cannot be told, so this rank speaks for itself
    from mpi4py import MPI

    if not MPI.Is_initialized():
        MPI.Init_thread()
    if MPI.COMM_WORLD.size != size:
        raise InputError(
            f"The launcher started {size} processes, but mpi4py's library ({MPI.get_vendor()[0]}) "
            f"counts {MPI.COMM_WORLD.size}. Use that library's own launcher or, if the processes "
            "are separate jobs, set PREWHITEN_MPI=0."
        )
    return MPI.COMM_WORLD
