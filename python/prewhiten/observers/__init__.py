"""Linear observers: a template from a covariance and a signal."""

from prewhiten.observers.fitted import Method
from prewhiten.observers.fitting import fit, fit_observer
from prewhiten.observers.observer import Observer, load
from prewhiten.observers.recipes import OBSERVERS, Request
from prewhiten.observers.training import Training, read_classes, require_noise_model

__all__ = [
    "OBSERVERS",
    "Method",
    "Observer",
    "Request",
    "Training",
    "fit",
    "fit_observer",
    "load",
    "read_classes",
    "require_noise_model",
]
