"""Lone pixels that are far noisier than their neighbours, as a detector's defects are.

One such pixel raises the noise power at every frequency, so a stationary covariance sees the cases
with each replaced by the mean of its neighbours. That is a linear map A, and a template w for the
mended cases is Aᵀw for the real ones.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from prewhiten.arrays import Floats, Indices
from prewhiten.covariance.factor import Factor
from prewhiten.covariance.measured import varies
from prewhiten.io.ensemble import Ensemble
from prewhiten.parallel import Team

__all__ = ["HotPixels"]

_EXCESS = 10  # over the variance of the noisiest neighbour
_LEAST_FREEDOM = 8  # with less, chance gives such an excess
_RING = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], bool)


@dataclass(frozen=True, eq=False)
class HotPixels:
    """Each link joins a hot pixel to one neighbour, by their flat indices in a frame."""

    hot: Indices
    neighbours: Indices
    shares: Floats

    @classmethod
    def find(cls, team: Team, classes: list[Ensemble]) -> Self:
        from scipy.ndimage import maximum_filter

        shape = classes[0].image_shape
        _, _, scatter = Factor(team, classes).moments(scatter=True)
        assert scatter is not None
        classes[0].require_finite(scatter)
        power = scatter.reshape(-1, *shape).mean(axis=0)
        around = maximum_filter(power, footprint=_RING, mode="constant")
        is_hot = (power / _EXCESS > around) & varies(np.stack([around, power]))[0]
        is_hot &= sum(len(one) - 1 for one in classes) >= _LEAST_FREEDOM
        places = np.argwhere(is_hot)
        nearby = places[:, None] + np.argwhere(_RING) - 1
        inside = ((nearby >= 0) & (nearby < shape)).all(axis=2)
        counts, strides = inside.sum(axis=1), np.array([shape[1], 1])
        return cls(
            (places @ strides).repeat(counts), nearby[inside] @ strides, 1 / counts.repeat(counts)
        )

    def mended(self, images: Floats) -> Floats:
        """A, over the last two axes."""
        return self._moved(images, self.neighbours, self.hot)

    def template(self, weights: Floats) -> Floats:
        """Aᵀ, likewise."""
        return self._moved(weights, self.hot, self.neighbours)

    def _moved(self, images: Floats, sources: Indices, targets: Indices) -> Floats:
        if not self.hot.size:
            return images
        flat = images.reshape(-1, images.shape[-2] * images.shape[-1]).copy()
        moved = flat[:, sources] * self.shares
        flat[:, self.hot] = 0
        np.add.at(flat.T, targets, moved.T)
        return flat.reshape(images.shape)
