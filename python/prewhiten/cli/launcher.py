"""Sharing a command among the ranks that mpiexec or srun started."""

import functools
import os
from collections.abc import Callable
from typing import Any

from prewhiten.ranks import world

__all__ = ["over_ranks"]


def over_ranks(command: Callable[..., None]) -> Callable[..., None]:
    """Run `command` on the master, with the other ranks at its service as the keyword `comm`."""

    @functools.wraps(command)
    def shared(*, threads: int | None, **settings: Any) -> None:
        # Ours are the only threads that work, and OpenBLAS's would spin while NumPy loads.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        from prewhiten.parallel import with_team

        resources = {
            name: settings.pop(name) for name in ("memory", "shared_files") if name in settings
        }
        with_team(
            lambda team: command(comm=team, **settings),
            world(),
            threads=threads,
            **resources,
        )

    return shared
