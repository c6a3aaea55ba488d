"""ROC statistics: how well scores separate two classes, and how sure we are of it."""

from prewhiten.stats.cautions import cautions
from prewhiten.stats.comparison import Comparison, compare
from prewhiten.stats.summary import Roc, roc

__all__ = ["Comparison", "Roc", "cautions", "compare", "roc"]
