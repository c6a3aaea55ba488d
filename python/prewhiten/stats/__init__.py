"""ROC statistics: how well scores separate two classes, and how sure we are of it."""

from prewhiten.stats.cautions import cautions
from prewhiten.stats.comparison import Comparison, compare
from prewhiten.stats.localisation import Lroc, lroc
from prewhiten.stats.summary import Roc, roc

__all__ = ["Comparison", "Lroc", "Roc", "cautions", "compare", "lroc", "roc"]
