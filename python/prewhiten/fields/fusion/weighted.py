"""The minimum of the energy when weights vary by site, or data is missing: conjugate gradients."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from prewhiten.arrays import Floats
from prewhiten.fields.fusion.aliases import unfold
from prewhiten.fields.fusion.model import CLIQUES, Model
from prewhiten.fields.fusion.samples import Samples
from prewhiten.fields.fusion.spectral import PeriodicSolver, combine

__all__ = ["Edges", "refine"]

Mask = NDArray[np.bool_]

_MOST_STEPS = 400


def _differences(image: NDArray[Any], clique: tuple[int, int]) -> NDArray[Any]:
    """x(s) - x(s + d)"""
    return np.asarray(image - np.roll(image, (-clique[0], -clique[1]), axis=(-2, -1)))


@dataclass(frozen=True, eq=False)
class Edges:
    """Factors 1 / √(1 + (Δz / typical Δz)²), which weaken the cliques across an edge of z."""

    typical: tuple[float, ...]  # for each clique, the median size of the steps that are not 0
    means: tuple[float, ...]  # of the factors over the scene, by which they are divided

    @classmethod
    def of(cls, samples: Samples) -> Self:
        typical, means, usable = [], [], samples.fine_usable
        for clique in CLIQUES:
            steps = np.abs(_differences(samples.fine, clique)[usable])
            typical.append(float(np.median(steps[steps > 0])) if steps.any() else 1.0)
            means.append(float(np.mean(1 / np.hypot(1, steps / typical[-1]))))
        return cls(tuple(typical), tuple(means))

    def factors(self, fine: Floats) -> Floats:
        """(4, rows, columns)"""
        each = zip(CLIQUES, self.typical, self.means, strict=True)
        return np.stack(
            [1 / (mean * np.hypot(1, _differences(fine, d) / typical)) for d, typical, mean in each]
        )


def refine(
    model: Model,
    solver: PeriodicSolver,
    images: tuple[Floats, Floats],
    known: tuple[Mask, Mask],
    factors: Floats,
    tolerance: float,
) -> tuple[Floats, bool]:
    """Solve the normal equations for centred coarse and fine `images`, and say if they converged.

    `factors` multiply the weights of the four cliques. The solver for constant weights gives the
    start and preconditions. It stops when about tolerance² of energy is left for each value.
    """
    precision = np.linalg.inv(model.covariance)
    weights = model.weights[:, None, None] * factors
    coarse_weight = known[0] / model.noise[:, None, None] ** 2
    fine_weight = known[1] / model.fine_noise**2

    def pull(coarse: Floats, fine: Floats) -> Floats:
        """Hᵀ N⁻¹ coarse + w fine / τ²"""
        spread = unfold(fft.rfft2(coarse_weight * coarse), solver.shape, solver.ratio)
        spread = spread * solver.blur.conj().reshape(solver.ratio[0], solver.shape[0], -1)
        back = fft.irfft2(spread.reshape(-1, *solver.blur.shape), solver.fine_shape)
        return np.asarray(back + model.mix[:, None, None] * (fine_weight * fine))

    def hessian(bands: Floats) -> Floats:
        tension = np.zeros_like(bands)
        for weight, clique in zip(weights, CLIQUES, strict=True):
            force = weight * _differences(bands, clique)
            tension += force
            tension -= np.roll(force, clique, axis=(1, 2))
        seen = fft.irfft2(solver.observe(fft.rfft2(bands)), solver.shape)
        return combine(precision, tension) + pull(seen, combine(model.mix, bands))

    # SciPy's cg stops on the plain residual, which the data terms of small noise would swamp.
    bands = np.stack(list(solver.solve(images[0], solver.guide(images[1]))))
    residual = pull(*images) - hessian(bands)
    direction, previous = np.zeros_like(bands), 1.0
    for _ in range(_MOST_STEPS):
        step = solver.apply_covariance(residual)
        excess = float(np.vdot(residual, step))
        if excess <= tolerance**2 * bands.size:
            return bands, True
        direction = step + excess / previous * direction
        change = hessian(direction)
        length = excess / np.vdot(direction, change)
        bands += length * direction
        residual -= length * change
        previous = excess
    return bands, False
