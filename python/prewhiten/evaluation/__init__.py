"""Held-out studies: fit on some cases, and measure detectability on others."""

from prewhiten.evaluation.results import Evaluation, RegionComparison, Result
from prewhiten.evaluation.study import evaluate

__all__ = ["Evaluation", "RegionComparison", "Result", "evaluate"]
