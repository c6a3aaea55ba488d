"""A Cholesky factor that solves with NumPy alone, which has no triangular solver."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise, starmap

import numpy as np

from prewhiten.arrays import Floats

__all__ = ["Cholesky"]

_THREAD_WORK = 10_000_000  # multiplications that repay handing them to a thread


class Cholesky:
    """A = C Cᵀ, by blocks of columns: in place, and in steps short enough for Ctrl-C.

    Only the lower triangle of `matrix` is read, and the factor takes it over. Raises
    numpy.linalg.LinAlgError if it is not positive definite.
    """

    def __init__(self, matrix: Floats, threads: int = 1) -> None:
        size = len(matrix)
        width = 64 if size < 1024 else 128
        self._blocks = [slice(first, first + width) for first in range(0, size, width)]
        self._lower = matrix  # C below the diagonal blocks, and their inverses on them
        with ThreadPoolExecutor(threads) as pool:
            for block in self._blocks:
                corner = np.asarray(np.linalg.cholesky(self._reduced(block, block)), np.float64)
                matrix[block, block] = np.linalg.inv(corner)
                work = (size - block.stop) * block.stop * width
                parts = min(threads, max(1, work // _THREAD_WORK))
                ends = np.linspace(min(block.stop, size), size, parts + 1, dtype=int)
                fill = partial(self._fill_below, corner, block)
                list((pool.map if parts > 1 else map)(fill, starmap(slice, pairwise(ends))))

    def _reduced(self, rows: slice, block: slice) -> Floats:
        """Those entries of A, less what the columns before them explain."""
        lower, before = self._lower, slice(block.start)
        return lower[rows, block] - lower[rows, before] @ lower[block, before].T

    def _fill_below(self, corner: Floats, block: slice, rows: slice) -> None:
        """Solve X cornerᵀ = reduced. One refinement makes the inverse as stable as substitution."""
        reduced, inverse = self._reduced(rows, block), self._lower[block, block]
        solved = reduced @ inverse.T
        self._lower[rows, block] = solved + (reduced - solved @ corner.T) @ inverse.T

    def forward(self, right: Floats) -> Floats:
        """C⁻¹ right, for a vector or a matrix."""
        lower, result = self._lower, np.empty(right.shape)
        for block in self._blocks:
            before = slice(block.start)
            result[block] = lower[block, block] @ (
                right[block] - lower[block, before] @ result[before]
            )
        return result

    def backward(self, right: Floats) -> Floats:
        """C⁻ᵀ right, in place."""
        lower = self._lower
        for block in reversed(self._blocks):
            before = slice(block.start)
            right[block] = lower[block, block].T @ right[block]
            right[before] -= lower[block, before].T @ right[block]
        return right

    def solve(self, right: Floats) -> Floats:
        """A⁻¹ right."""
        return self.backward(self.forward(right))
