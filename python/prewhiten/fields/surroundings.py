"""How high the scores are around a peak. A target's fall away on all sides; clutter's do not."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from prewhiten.arrays import Indices

__all__ = ["surrounding_levels"]

_DIRECTIONS = 24
_BATCH = 2**11  # places
# A high quantile still sees a patch from its edge. In Gaussian noise, the median is 0.47 of it.
_HIGH, _TO_MEDIAN = 0.85, 0.47


def surrounding_levels(
    scores: NDArray[np.float32], places: Indices, reach: int
) -> NDArray[np.float32]:
    """At these rows and columns, the greater of two levels that nothing within `reach` can raise.

    One is that of an edge or a line: the highest that a straight run of 2 `reach` + 1 scores
    through the place stays above. The other is that of a rough patch: the typical size of the
    scores from `reach` to twice as far.
    """
    length = 2 * reach + 1
    padded, steps = np.pad(scores, length), np.arange(1 - length, length)
    angles = np.arange(_DIRECTIONS) * np.pi / _DIRECTIONS
    down, across = (np.rint(np.outer(f(angles), steps)).astype(int) for f in (np.sin, np.cos))
    centres = np.ravel_multi_index(tuple(places.T + length), padded.shape)
    levels = np.empty(len(places), np.float32)
    for first in range(0, len(places), _BATCH):
        batch = slice(first, first + _BATCH)
        lines = padded.take(centres[batch, None, None] + down * padded.shape[1] + across)
        ridge = ndimage.minimum_filter1d(lines, length, mode="constant").max(axis=(1, 2))
        rough = _TO_MEDIAN * np.quantile(np.abs(lines[..., np.abs(steps) >= reach]), _HIGH, (1, 2))
        levels[batch] = np.maximum(ridge, rough)
    return levels
