"""What prewhiten will use on this machine."""

import platform
from typing import Any

import numpy as np

from prewhiten import __version__
from prewhiten.native import Engine, available_backends, backend_note
from prewhiten.parallel import thread_count

__all__ = ["info"]


def info() -> dict[str, Any]:
    """The back end in use and why, the others that this CPU can run, the threads, and versions."""
    engine = Engine.choose(thread_count())
    backends = available_backends()
    return {
        "version": __version__,
        "backend": engine.backend,
        "note": backend_note() if engine.backend == backends[0] else "set by PREWHITEN_BACKEND",
        "backends": backends,
        "threads": engine.threads,
        "machine": platform.machine(),
        "python": platform.python_version(),
        "numpy": np.__version__,
    }
