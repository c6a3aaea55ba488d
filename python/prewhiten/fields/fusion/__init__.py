"""The most probable image given a blurred coarse one, a fine one and a Gauss-Markov prior."""

import scipy.special  # noqa: F401  (first, or Python 3.14's threads may deadlock in SciPy)

from prewhiten.fields.fusion.fusing import fuse
from prewhiten.fields.fusion.result import Fusion

__all__ = ["Fusion", "fuse"]
