"""The memory that a fit holds from start to end, whatever it reads."""

import math

from prewhiten.covariance.capacitance import require_few_enough
from prewhiten.observers.training import Training
from prewhiten.parallel import Team

__all__ = ["fit_bytes"]

_DOUBLE = 8
_BLOCK_BYTES = 2 * 256 * _DOUBLE  # for each case and thread: a block converted, and packed
_MOST_THREADS_COUNTED = 8  # the kernels themselves bound the memory of more


def fit_bytes(team: Team, name: str, training: Training, method: str = "factored") -> int:
    """Vectors as long as a case, L x L matrices, and the kernels' blocks."""
    absent, present, is_measured = training.absent, training.present, training.read_noise is None
    # The mean, the whitener, the signal, the solution, its trial and their difference.
    vectors = 6 + 4 * is_measured + (training.signal is not None)
    vectors += training.read_noise is not None and training.read_noise.ndim > 0
    if name == "matched-filter":
        return _DOUBLE * vectors * absent.pixels

    objects = present.objects if present and present.objects > 1 and not is_measured else 0
    columns = len(absent) + (present.chosen.size if present and is_measured else objects)
    require_few_enough(columns, (present if present and columns > len(absent) else absent).name)
    # The Gram matrix, the kernels' sums, and a second one if a coarse one fails.
    matrices = 3 + 3 * (method == "blocks")
    vectors += 2 * objects + 2 * (method == "blocks")
    pixels = math.prod(absent.image_shape) if name == "spatial-hotelling" else absent.pixels
    threads = min(team.engine.threads, _MOST_THREADS_COUNTED)
    doubles = vectors * pixels + (absent.pixels - pixels) + matrices * columns**2
    return _DOUBLE * doubles + threads * columns * _BLOCK_BYTES
