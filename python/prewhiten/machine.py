"""What prewhiten will use on this machine."""

import platform
from typing import Any

import numpy as np

from prewhiten import __version__
from prewhiten.native import available_backends, backend_note
from prewhiten.parallel import local_team
from prewhiten.parallel.memory import size_text

__all__ = ["info"]


def info() -> dict[str, Any]:
    """The back end in use and why, the others on offer, the threads, memory and versions."""
    team = local_team(None, None)
    engine = team.engine
    backends = available_backends()
    return {
        "version": __version__,
        "backend": engine.backend,
        "note": backend_note() if engine.backend == backends[0] else "set by PREWHITEN_BACKEND",
        "backends": backends,
        "threads": engine.threads,
        "memory": size_text(team.memory),
        "machine": platform.machine(),
        "python": platform.python_version(),
        "numpy": np.__version__,
    }
