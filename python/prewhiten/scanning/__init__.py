"""Signals of unknown position: scanning the Hotelling template over an image sequence."""

from prewhiten.scanning.injection import inject
from prewhiten.scanning.results import Candidate, ContrastCurve, Scan
from prewhiten.scanning.search import scan

__all__ = ["Candidate", "ContrastCurve", "Scan", "inject", "scan"]
