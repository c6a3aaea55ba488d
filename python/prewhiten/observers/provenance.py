"""The record of how an observer was made, as JSON values."""

from pathlib import Path
from typing import Any

from prewhiten import __version__
from prewhiten.arrays import Floats
from prewhiten.io.ensemble import Ensemble
from prewhiten.observers.fitted import Fitted

__all__ = ["describe_cases", "describe_noise", "provenance"]

type Facts = dict[str, Any]


def provenance(
    fitted: Fitted,
    backends: list[str],
    absent: Facts,
    present: Facts | None,
    read_noise: float | Facts | None,
    *,
    is_signal_given: bool,
) -> Facts:
    return {
        "prewhiten": __version__,
        "backend": backends[0],
        "backends": backends,
        "tasks": fitted.tasks,
        "absent": absent,
        "present": present,
        "signal": "given" if is_signal_given else "difference of the class means",
        "measured": read_noise is None,
        "read_noise": read_noise,
        "solver": fitted.solver,
        "settings": dict(fitted.settings or {}),
        "choice": fitted.choice and fitted.choice._asdict(),
    }


def describe_cases(ensemble: Ensemble) -> Facts:
    # Observer files get passed around, so they do not tell where their maker keeps things.
    return ensemble.summary | {"name": Path(ensemble.name).name}


def describe_noise(sigma: Floats) -> float | Facts:
    if sigma.ndim == 0:
        return float(sigma)
    return {"shape": list(sigma.shape), "least": float(sigma.min()), "greatest": float(sigma.max())}
