"""Solving (I + BBᵀ) x = s through the Woodbury identity, to double precision.

With Q = I + BᵀB and Q y = Bᵀs, the solution is x = s - B y. We find y by conjugate gradients,
preconditioned by the computed Q: an exact one leaves nothing to do but check, and a coarse one
takes a few passes.

Each pass moves x itself, and returns the residual r = Bᵀx - y of the x that it stored. The
rounding in s - B y thus acts as a change in s, and costs no digits even where x is far smaller.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from prewhiten.arrays import Floats
from prewhiten.covariance.capacitance import Capacitance

__all__ = ["TOLERANCE", "Iterate", "iterate"]

TOLERANCE = 3e-11
_MOST_PASSES = 12  # by now an exact Gram matrix would have been cheaper


class Iterate(NamedTuple):
    x: Floats
    y: Floats
    passes: int
    error: float  # an estimate of x's relative error


def iterate(
    project: Callable[[Floats, Floats], Floats],
    size: Callable[[Floats], float],
    q: Capacitance,
    s: Floats,
    y: Floats,
) -> Iterate:
    """Improve the guess `y` until x is within TOLERANCE, or stops improving.

    ``project(c, v)`` subtracts B c from v in place and returns Bᵀv. Errors are relative to size(x).
    """

    def advance(x: Floats, y: Floats, step: Floats) -> tuple[Floats, Floats]:
        moved = x.copy()
        return moved, q.centred(project(step, moved) - (y + step))

    x, residual = advance(s, np.zeros_like(y), y)
    direction, last_energy = np.zeros_like(y), math.inf
    best = Iterate(x, y, 1, math.inf)
    for passes in range(1, _MOST_PASSES + 1):
        correction = q.solve(residual)
        energy = float(residual @ correction)
        # |error of x|² <= rᵀQ⁻¹r. The second term covers eigenvalues that rounding has inflated.
        bound = abs(energy) + q.rounding * (1 + q.rounding) * float(correction @ correction)
        error = math.sqrt(bound) / size(x)
        if not error < best.error:
            return best._replace(passes=passes)
        best = Iterate(x, y, passes, error)
        if error <= TOLERANCE or passes == _MOST_PASSES:
            break

        direction = correction + energy / last_energy * direction
        trial_x, trial_residual = advance(x, y, direction)
        curvature = float(direction @ (residual - trial_residual))  # pᵀQp
        # The best step is (1 + extra) times the trial. Measuring from the trial keeps its digits.
        extra = energy / curvature - 1 if curvature > 0 else 0.0
        x = trial_x - x
        x *= extra
        x += trial_x
        y = y + (1 + extra) * direction
        residual = trial_residual + extra * (trial_residual - residual)
        last_energy = energy
    return best
