"""The exact minimum of the energy on a periodic grid, for weights that do not vary by site.

Given z alone, x has at each frequency the mean x₀ = h Z / e and the covariance

    M = C⊥ / L + h hᵀ τ² / e,    with h = C w,  e = 1 + L τ²,  C⊥ = C - h hᵀ,

where z is scaled so that wᵀCw + u = 1. Then x = x₀ + M Hᴴ (N + H M Hᴴ)⁻¹ (y - H x₀). In the basis
where the noise N is the identity and C⊥ is diagonal, the matrix to invert at each coarse frequency
is a diagonal plus one outer product. No large terms cancel, so single precision is enough.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy import fft

from prewhiten.fields.fusion.aliases import fold, unfold
from prewhiten.fields.fusion.model import Model, roughness

__all__ = ["PeriodicSolver", "combine"]

Array = NDArray[Any]

_FLAT = 1e-9  # L(0) over the sum of the weights: the prior says nothing of the mean
# Polyak's heavy ball, for curvatures from 1/25 to 1.
_SETTLING_STEPS, _STEP, _MOMENTUM = 10, 25 / 9, 4 / 9


def combine(matrix: Array, bands: Array) -> Array:
    """``matrix @ bands`` along the first axis, for a real matrix and real or complex bands."""
    parts = np.ascontiguousarray(bands).view(matrix.dtype)
    return np.tensordot(matrix, parts, 1).view(bands.dtype)


class PeriodicSolver:
    """For a coarse grid of `shape`, whose first pixel is centred on the fine position `phase`.

    Its images are centred: the bands less the model's means, and the fine image less their mix.
    """

    def __init__(
        self, model: Model, shape: tuple[int, int], phase: tuple[float, float], dtype: DTypeLike
    ) -> None:
        self.shape, self.ratio = shape, model.sampling.ratio
        self.fine_shape = shape[0] * self.ratio[0], shape[1] * self.ratio[1]
        real, complex_ = np.dtype(dtype), np.result_type(dtype, np.complex64)

        scale = np.sqrt(model.mix @ model.covariance @ model.mix + model.unseen) or model.fine_noise
        shared = model.covariance @ model.mix / scale  # h
        private = model.covariance - np.outer(shared, shared)  # C⊥
        variances, axes = np.linalg.eigh(private / np.outer(model.noise, model.noise))
        variances = np.maximum(variances, 0)
        if model.mix.any() and not model.unseen:
            variances[0] = 0  # C⊥ w = 0, and 1 / L would magnify the rounding error
        to_basis, to_bands = axes.T / model.noise, model.noise[:, None] * axes
        direction = to_basis @ shared

        prior = np.maximum(roughness(model.weights, self.fine_shape), _FLAT * model.weights.sum())
        fine_variance = (model.fine_noise / scale) ** 2
        trust = 1 / (1 + prior * fine_variance)  # 1 / e
        blur = model.blur.response(self.fine_shape, self.ratio, phase)
        power = np.abs(blur) ** 2
        diagonal = 1 + variances[:, None, None] * fold(power / prior, shape, self.ratio)
        outer = fold(power * trust * fine_variance, shape, self.ratio)
        leaning = direction[:, None, None] / diagonal

        def by_alias(values: Array, kind: DTypeLike) -> Array:
            return values.astype(kind).reshape(self.ratio[0], shape[0], -1)

        self.blur = blur.astype(complex_)
        self._scale = float(scale)
        self._shared = shared.astype(real)
        self._to_basis = to_basis.astype(real)
        self._to_bands = to_bands.astype(real)
        self._from_basis = (to_bands * variances).astype(real)
        self._private = to_bands * variances @ to_bands.T  # squared units may overflow a float32
        self._direction = direction.astype(real)
        self._trust = (trust / scale).astype(real)
        self._inverse_diagonal = (1 / diagonal).astype(real)
        self._outer = outer.astype(real)
        self._damping = (1 / (1 + outer * np.tensordot(direction, leaning, 1))).astype(real)
        self._spread_private = by_alias(blur.conj() / prior, complex_)
        self._spread_shared = by_alias(blur.conj() * trust * fine_variance, complex_)
        self._prior, self._fine_variance = prior.astype(real), float(fine_variance)

    def guide(self, fine: Array) -> Array:
        """Z / e, from the fine image."""
        spectrum: Array = fft.rfft2(fine)
        spectrum *= self._trust
        return spectrum

    def predict(self, guide: Array) -> Array:
        """H x₀: the coarse image that the fine one alone suggests."""
        seen = fft.irfft2(self.observe(guide), self.shape)
        return np.asarray(self._shared[:, None, None] * seen)

    def observe(self, spectrum: Array) -> Array:
        """H, from spectrum to spectrum."""
        return fold(spectrum * self.blur, self.shape, self.ratio)

    def settled(self, surprise: Array, gaps: Array) -> Array:
        """Move y - H x₀ in its gaps towards the values that the rest of it makes most probable.

        A rough guess there would be deconvolved like data. Each step is the same filter, with
        momentum, so unlike conjugate gradients the result does not depend on the tile.
        """
        values = combine(self._to_basis, surprise)
        variances = 1 / self._inverse_diagonal + self._outer * self._direction[:, None, None] ** 2
        for band, variance in zip(values, variances, strict=True):
            descent, velocity = _STEP * variance.min() / variance, 0.0
            for _ in range(_SETTLING_STEPS):
                spectrum = fft.rfft2(band)
                spectrum *= descent
                velocity = _MOMENTUM * velocity - fft.irfft2(spectrum, self.shape)[gaps]
                band[gaps] += velocity
        return np.where(gaps, combine(self._to_bands, values), surprise)

    def solve(self, coarse: Array, guide: Array) -> Iterator[Array]:
        """Each band of x in turn, so that only one need be held."""
        surprise = fft.rfft2(combine(self._to_basis, coarse))
        surprise -= self._direction[:, None, None] * self.observe(guide)
        for spectrum in self._corrected(surprise, guide):
            spectrum = fft.ifft(spectrum, axis=0, overwrite_x=True)
            yield fft.irfft(spectrum, self.fine_shape[1], overwrite_x=True)

    def apply_covariance(self, force: Array) -> Array:
        """The inverse of the energy's Hessian, times fine bands in double precision."""
        spectra = fft.rfft2(force)
        guide = combine(self._shared, spectra) * self._trust * (self._scale * self._fine_variance)
        private = combine(self._private, spectra) / self._prior
        surprise = -combine(self._to_basis, self.observe(private))
        surprise -= self._direction[:, None, None] * self.observe(guide)
        for band, correction in zip(private, self._corrected(surprise, guide), strict=True):
            band += correction
        return np.asarray(fft.irfft2(private, self.fine_shape))

    def _corrected(self, surprise: Array, guide: Array) -> Iterator[Array]:
        """The spectra of h guide + M Hᴴ v, where (I + H M Hᴴ) v = surprise (Sherman-Morrison)."""
        along = combine(self._direction, surprise * self._inverse_diagonal) * self._damping  # hᵀv
        surprise -= self._direction[:, None, None] * (self._outer * along)
        surprise *= self._inverse_diagonal
        common = self._spread_shared * unfold(along, self.shape, self.ratio)
        common += guide.reshape(common.shape)
        for gain, own in zip(self._shared, combine(self._from_basis, surprise), strict=True):
            spectrum = self._spread_private * unfold(own, self.shape, self.ratio)
            spectrum += gain * common
            yield spectrum.reshape(guide.shape)
