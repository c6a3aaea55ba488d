"""What prewhiten will use on this machine."""

import platform
from typing import Any

import numpy as np

from prewhiten import __version__
from prewhiten.native import Engine, available_backends
from prewhiten.parallel import thread_count

__all__ = ["info"]


def info() -> dict[str, Any]:
    """The back end in use, the others that this CPU can run, the threads, and versions."""
    engine = Engine.choose(thread_count())
    return {
        "version": __version__,
        "backend": engine.backend,
        "backends": available_backends(),
        "threads": engine.threads,
        "machine": platform.machine(),
        "python": platform.python_version(),
        "numpy": np.__version__,
    }
