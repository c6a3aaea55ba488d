"""Simulated data whose truth is known. Importing this package does not import scipy."""

from prewhiten.simulate.adaptive_optics import AoEnsembles, ao
from prewhiten.simulate.landscape import Scene, scene
from prewhiten.simulate.phantom import ct
from prewhiten.simulate.random_fields import FieldTruth, field, field_with_truth
from prewhiten.simulate.rotating_sky import AdiSequence, adi
from prewhiten.simulate.settings import SCENARIOS, AoSettings, scenario_settings

__all__ = [
    "SCENARIOS",
    "AdiSequence",
    "AoEnsembles",
    "AoSettings",
    "FieldTruth",
    "Scene",
    "adi",
    "ao",
    "ct",
    "field",
    "field_with_truth",
    "scenario_settings",
    "scene",
]
