"""The most probable image given a blurred coarse one, a fine one and a Gauss-Markov prior."""

from prewhiten.fields.fusion.fusing import fuse
from prewhiten.fields.fusion.result import Fusion

__all__ = ["Fusion", "fuse"]
