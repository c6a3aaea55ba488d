"""Find faint signals in images and image sequences, and say how detectable they are."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from prewhiten.errors import InputError
from prewhiten.turns import process_settings

__version__ = "0.3.0"

if TYPE_CHECKING:
    from prewhiten import simulate
    from prewhiten.evaluation import Evaluation, evaluate
    from prewhiten.fields.alarms import Anomalies
    from prewhiten.fields.anomalies import find_anomalies
    from prewhiten.fields.estimation import estimate_field
    from prewhiten.fields.fusion import Fusion, fuse
    from prewhiten.machine import info
    from prewhiten.observers import Observer, fit, load
    from prewhiten.report.files import write_report
    from prewhiten.scanning import Scan, inject, scan
    from prewhiten.simulate.study import demo
    from prewhiten.stats import Lroc, Roc, compare, lroc, roc

__all__ = [
    "Anomalies",
    "Evaluation",
    "Fusion",
    "InputError",
    "Lroc",
    "Observer",
    "Roc",
    "Scan",
    "compare",
    "demo",
    "estimate_field",
    "evaluate",
    "find_anomalies",
    "fit",
    "fuse",
    "info",
    "inject",
    "load",
    "lroc",
    "roc",
    "scan",
    "simulate",
    "write_report",
]

# Each name is imported when first used, so that a command loads only what it needs.
_HOMES = {
    "Anomalies": "fields.alarms",
    "Evaluation": "evaluation",
    "Fusion": "fields.fusion",
    "Lroc": "stats",
    "Observer": "observers",
    "Roc": "stats",
    "Scan": "scanning",
    "compare": "stats",
    "demo": "simulate.study",
    "estimate_field": "fields.estimation",
    "evaluate": "evaluation",
    "find_anomalies": "fields.anomalies",
    "fit": "observers",
    "fuse": "fields.fusion",
    "info": "machine",
    "inject": "scanning",
    "load": "observers",
    "lroc": "stats",
    "roc": "stats",
    "scan": "scanning",
    "write_report": "report.files",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'prewhiten' has no attribute {name!r}")
    with process_settings:  # on Python 3.14, threads that enter SciPy by two ways can deadlock
        module = import_module(f"prewhiten.{_HOMES.get(name, name)}")
    globals()[name] = value = module if name == "simulate" else getattr(module, name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
