"""Dividing many columns by a Cholesky factor with NumPy alone, which has no triangular solver."""

import numpy as np

from prewhiten.arrays import Floats

__all__ = ["Cholesky"]

_BLOCK = 64


class Cholesky:
    """The factor C of A = C Cᵀ, which is the lower triangle of `lower`."""

    def __init__(self, lower: Floats) -> None:
        self._lower = lower
        self._blocks = [slice(first, first + _BLOCK) for first in range(0, len(lower), _BLOCK)]
        self._inverses = [np.linalg.inv(np.tril(lower[block, block])) for block in self._blocks]

    def forward(self, right: Floats) -> Floats:
        """C⁻¹ right."""
        lower, result = self._lower, np.empty(right.shape)
        for block, inverse in zip(self._blocks, self._inverses, strict=True):
            before = slice(block.start)
            result[block] = inverse @ (right[block] - lower[block, before] @ result[before])
        return result

    def backward(self, right: Floats) -> Floats:
        """C⁻ᵀ right, in place."""
        for block, inverse in zip(self._blocks[::-1], self._inverses[::-1], strict=True):
            before = slice(block.start)
            right[block] = inverse.T @ right[block]
            right[before] -= self._lower[block, before].T @ right[block]
        return right
