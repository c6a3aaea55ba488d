"""The energy that fusion minimises.

With x the bands on the fine grid, y the coarse image, z the fine one, and H a blur followed by
sampling,

    2E = Σ_b |y_b - H x_b|² / n_b + Σ_s (z(s) - wᵀx(s) - c)² / τ²
       + Σ_i Σ_s k_i(s) (x(s) - x(s + d_i))ᵀ C⁻¹ (x(s) - x(s + d_i)).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from prewhiten.arrays import Floats
from prewhiten.fields.fusion.blur import Blur

__all__ = ["CLIQUES", "Model", "Sampling", "roughness"]

CLIQUES = ((0, 1), (1, 0), (1, 1), (1, -1))  # d_i, in rows and columns


@dataclass(frozen=True)
class Sampling:
    """Along each axis, the centre of coarse pixel i is at fine pixel ``offset + ratio * i``."""

    ratio: tuple[int, int]
    offset: tuple[float, float]


@dataclass(frozen=True, eq=False)
class Model:
    """Every parameter of the energy, in the units of the images."""

    sampling: Sampling
    blur: Blur
    noise: Floats  # (bands,): √n_b
    mix: Floats  # (bands,): w
    bias: float  # c
    fine_noise: float  # τ
    weights: Floats  # (4,): k_i
    covariance: Floats  # (bands, bands): C
    means: Floats  # (bands,): removed while solving, for precision alone

    @property
    def summary(self) -> dict[str, Any]:
        return {
            "ratio": list(self.sampling.ratio),
            "offset": list(self.sampling.offset),
            "blur": self.blur.summary(self.sampling.ratio),
            "noise": self.noise.tolist(),
            "mix": self.mix.tolist(),
            "bias": self.bias,
            "fine_noise": self.fine_noise,
            "weights": self.weights.tolist(),
            "covariance": self.covariance.tolist(),
        }


def roughness(weights: Floats, shape: tuple[int, int]) -> Floats:
    """L(ω) = Σ_i k_i (2 - 2 cos ω·d_i), at the frequencies of ``rfft2``."""
    down, across = np.fft.fftfreq(shape[0])[:, None], np.fft.rfftfreq(shape[1])
    total = np.zeros((down.size, across.size))
    for weight, (rows, columns) in zip(weights, CLIQUES, strict=True):
        total += 4 * weight * np.sin(np.pi * (rows * down + columns * across)) ** 2
    return total
