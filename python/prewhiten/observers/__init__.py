"""Linear observers: a template from a covariance and a signal."""

from prewhiten.observers.fitting import OBSERVERS, Method, fit, fit_observer, require_observer
from prewhiten.observers.observer import Observer, load
from prewhiten.observers.training import Training, read_classes, require_noise_model

__all__ = [
    "OBSERVERS",
    "Method",
    "Observer",
    "Training",
    "fit",
    "fit_observer",
    "load",
    "read_classes",
    "require_noise_model",
    "require_observer",
]
