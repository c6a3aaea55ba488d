"""Simulated data whose truth is known. Importing this package does not import scipy."""

from prewhiten.simulate.adaptive_optics import AoEnsembles, ao
from prewhiten.simulate.phantom import ct
from prewhiten.simulate.rotating_sky import AdiSequence, adi
from prewhiten.simulate.settings import SCENARIOS, AoSettings, scenario_settings

__all__ = [
    "SCENARIOS",
    "AdiSequence",
    "AoEnsembles",
    "AoSettings",
    "adi",
    "ao",
    "ct",
    "scenario_settings",
]
