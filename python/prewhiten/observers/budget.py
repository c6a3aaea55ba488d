"""The memory that a fit holds from start to end, whatever it reads."""

import math

from prewhiten.covariance.capacitance import require_few_enough
from prewhiten.covariance.factor import is_wide
from prewhiten.observers.fitted import Method
from prewhiten.observers.training import Training
from prewhiten.parallel import Team
from prewhiten.parallel.slabs import PIXEL_UNIT

__all__ = ["hotelling_bytes", "vector_bytes"]

_DOUBLE = 8
_BLOCK_BYTES = 2 * PIXEL_UNIT * _DOUBLE  # for each case and thread: a block converted, and packed
_MOST_THREADS_COUNTED = 8  # the kernels themselves bound the memory of more


def _vectors(training: Training) -> int:
    """The noise, the mean, the whitener, the signal, the solution and its trial."""
    return (10 if training.read_noise is None else 6) + (training.signal is not None)


def vector_bytes(_team: Team, training: Training, _method: Method) -> int:
    """For an observer that holds only vectors as long as a case."""
    return _DOUBLE * _vectors(training) * training.absent.pixels


def hotelling_bytes(team: Team, training: Training, method: Method, *, summed: bool = False) -> int:
    """Those vectors, matrices of the cases or of the pixels, and the kernels' blocks."""
    absent, present, is_measured = training.absent, training.present, training.read_noise is None
    objects = present.objects if present and present.objects > 1 and not is_measured else 0
    columns = len(absent) + (present.chosen.size if present and is_measured else objects)
    require_few_enough(columns, (present if present and columns > len(absent) else absent).name)
    # The Gram matrix, the kernels' sums, and a second one if a coarse one fails.
    matrices = 3 + 3 * (method.name == "blocks")
    vectors = _vectors(training) + 2 * objects + 2 * (method.name == "blocks")
    pixels = math.prod(absent.image_shape) if summed else absent.pixels
    threads = min(team.engine.threads, _MOST_THREADS_COUNTED)
    by_pixels = is_wide(columns, pixels) and not objects and method.name == "factored"
    side = pixels if by_pixels else columns
    doubles = vectors * pixels + (absent.pixels - pixels) + matrices * side**2
    return _DOUBLE * doubles + threads * columns * _BLOCK_BYTES
