"""What the two ways of modelling the background have in common."""

from typing import NamedTuple, Protocol

from prewhiten.arrays import Floats
from prewhiten.scanning.cube import Cube

__all__ = ["LEAST_COVERAGE", "Detector", "Maps"]

LEAST_COVERAGE = 0.5  # the share of the frames that must see a pixel for it to be searched


class Maps(NamedTuple):
    """For a source s of unit flux at each pixel of the sky, and the data x less their mean."""

    match: Floats  # b = sᵀK⁻¹x
    response: Floats  # a = sᵀK⁻¹s, which is what a unit of flux adds to b
    variance: Floats  # of b, up to a factor that changes slowly with the radius; a, if K is true
    coverage: Floats  # the share of the frames that see the pixel


class Detector(Protocol):
    null_peaks: Floats  # the highest S/N in each of some held-out cases with no source, if any

    def __call__(self, cube: Cube) -> Maps: ...
