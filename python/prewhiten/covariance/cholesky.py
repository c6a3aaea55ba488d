"""A Cholesky factor that solves with NumPy alone, which has no triangular solver."""

import numpy as np

from prewhiten.arrays import Floats

__all__ = ["Cholesky"]

_BLOCK = 64


class Cholesky:
    """A = C Cᵀ, by blocks of columns: in place, and in steps short enough for Ctrl-C.

    Only the lower triangle of `matrix` is read, and the factor takes it over. Raises
    numpy.linalg.LinAlgError if it is not positive definite.
    """

    def __init__(self, matrix: Floats) -> None:
        self._blocks = [slice(first, first + _BLOCK) for first in range(0, len(matrix), _BLOCK)]
        self._lower = matrix  # C below the diagonal blocks, and their inverses on them
        for block in self._blocks:
            before, panel = slice(block.start), matrix[block.start :, block]
            panel -= matrix[block.start :, before] @ matrix[block, before].T
            corner, below = np.linalg.cholesky(panel[:_BLOCK]), panel[_BLOCK:]
            inverse = panel[:_BLOCK] = np.linalg.inv(corner)
            # below = X cornerᵀ. One refinement makes the inverse as stable as substitution.
            solved = below @ inverse.T
            below[...] = solved + (below - solved @ corner.T) @ inverse.T

    def forward(self, right: Floats) -> Floats:
        """C⁻¹ right, for a vector or a matrix."""
        lower, result = self._lower, np.empty(right.shape)
        for block in self._blocks:
            before = slice(block.start)
            result[block] = lower[block, block] @ (
                right[block] - lower[block, before] @ result[before]
            )
        return result

    def solve(self, right: Floats) -> Floats:
        """A⁻¹ right."""
        lower, result = self._lower, self.forward(right)
        for block in reversed(self._blocks):
            before = slice(block.start)
            result[block] = lower[block, block].T @ result[block]
            result[before] -= lower[block, before].T @ result[block]
        return result
