"""The energy that fusion minimises.

With x the bands on the fine grid, y the coarse image, z the fine one, and H a blur followed by
sampling,

    2E = Σ_b |y_b - H x_b|² / n_b + Σ_s (z(s) - wᵀx(s) - c)² / τ²
       + Σ_i Σ_s k_i(s) (x(s) - x(s + d_i))ᵀ C⁻¹ (x(s) - x(s + d_i)).

The fine sensor may see what no coarse band does. Then x has one more band, with no y, with w = 1,
and with the variance u on the diagonal of C.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.linalg import block_diag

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
    unseen: float  # u
    weights: Floats  # (4,): k_i
    covariance: Floats  # (bands, bands): C
    means: Floats  # (bands,): removed while solving, for precision alone

    def with_unseen_band(self) -> Self:
        """The same energy with that band last, as one whose samples are lost in noise."""
        if not self.unseen:
            return self
        return replace(
            self,
            noise=np.append(self.noise, 1e6 * np.sqrt(self.unseen)),
            mix=np.append(self.mix, 1),
            unseen=0.0,
            covariance=block_diag(self.covariance, self.unseen),
            means=np.append(self.means, 0),
        )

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
            "unseen": self.unseen,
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
