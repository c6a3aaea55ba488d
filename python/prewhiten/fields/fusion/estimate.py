"""The parameters of the energy, estimated once for a scene.

Most come from the innovations of y and of H z: what is left of each pixel once its neighbours have
predicted it. Their covariance is a sum of C, the noise and τ², each times a gain.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import fft, optimize

from prewhiten.arrays import Floats
from prewhiten.errors import InputError
from prewhiten.fields.fusion import noise as noises
from prewhiten.fields.fusion.aliases import fold
from prewhiten.fields.fusion.blur import Blur, SensorBlur
from prewhiten.fields.fusion.model import CLIQUES, Model, Sampling, roughness
from prewhiten.fields.fusion.registration import register
from prewhiten.fields.fusion.samples import Samples
from prewhiten.fields.fusion.settings import Settings

__all__ = ["estimate_model"]

Mask = NDArray[np.bool_]

_RIDGE = 1e-6
_LEAST_WHITE = 0.15  # of what the bands do not explain in z, the share that counts as its noise
# Spectra of real scenes fall faster than 1 / L, so the detail to be restored is weaker than the
# coarse image suggests.
_FINE_DETAIL, _FINE_DETAIL_ON_ONE_GRID = 0.5, 0.25


@dataclass(frozen=True, eq=False)
class _Innovations:
    joint: Floats  # (bands + 1, bands + 1): their covariance, with H z last
    # Their variance for a unit of: noise in y; noise in z; a field that follows the prior.
    noise_gain: float
    fine_noise_gain: float
    prior_gain: float


def estimate_model(samples: Samples, given: Settings, find_offset: bool, name: str) -> Model:
    """Complete the `given` settings. Messages call the coarse image `name`."""
    ratio, count = samples.sampling.ratio, samples.usable.sum()
    is_one_grid = ratio == (1, 1)
    if not given.is_complete and count < 2 * len(samples.means) + 4:
        raise InputError(
            f"{name} has only {count} pixels with data under the fine image, too few to estimate "
            "the model; give larger images, or set blur, noise, mix, fine_noise, weights and "
            "covariance."
        )
    # A gain is often a guess. Comparing the images at unequal sharpness would bias the mix.
    is_rough = isinstance(given.blur, SensorBlur) and not is_one_grid and not given.is_complete
    matched, offset = register(samples, None if is_rough else given.blur, find_offset)
    blur = given.blur or matched
    seen = samples.degraded(matched, offset)
    weights = given.weights
    if weights is None:
        weights = _clique_weights(samples.coarse, samples.usable)
    innovations = _innovations(samples, seen, weights, matched, offset)
    joint = innovations.joint

    noise = given.noise
    if noise is None:
        noise = noises.in_bands(samples, seen, joint / innovations.noise_gain)
    signal = noises.subtracted(joint[:-1, :-1], noise * np.sqrt(innovations.noise_gain))
    mix = np.linalg.solve(signal, joint[:-1, -1]) if given.mix is None else given.mix
    if given.noise is None and given.blur is None and is_one_grid:
        noise = np.maximum(noise, noises.in_stop_band(samples, blur, offset))
    if given.noise is None and is_rough:
        # What the two blurs disagree on is an error of the model, not to be deconvolved.
        error = _innovations(samples, samples.degraded(blur, offset) - seen, weights, blur, offset)
        share = min(1, error.joint[-1, -1] / joint[-1, -1]) if seen.any() else 0
        noise = np.sqrt(noise**2 + share * np.diag(signal) / innovations.noise_gain)

    to_prior = (_FINE_DETAIL_ON_ONE_GRID if is_one_grid else _FINE_DETAIL) / innovations.prior_gain
    fine_noise, unseen = given.fine_noise, given.unseen
    if fine_noise is None:
        unexplained = joint[-1, -1] - 2 * mix @ joint[:-1, -1] + mix @ signal @ mix
        unexplained = max(unexplained, _RIDGE * joint[-1, -1])
        white = unexplained
        if unseen != 0:
            measured = noises.in_fine_image(samples) ** 2 * innovations.fine_noise_gain
            white = np.clip(measured, _LEAST_WHITE * unexplained, unexplained)
        fine_noise = np.sqrt(white / innovations.fine_noise_gain)
        unseen = (unexplained - white) * to_prior if unseen is None else unseen
    return Model(
        sampling=Sampling(ratio, offset),
        blur=blur,
        noise=noise,
        mix=np.asarray(mix, float),
        bias=float(samples.fine_mean - mix @ samples.means if given.bias is None else given.bias),
        fine_noise=float(fine_noise),
        unseen=float(unseen or 0),
        weights=weights,
        covariance=signal * to_prior if given.covariance is None else given.covariance,
        means=samples.means,
    )


def _innovations(
    samples: Samples, seen: Floats, weights: Floats, blur: Blur, offset: tuple[float, float]
) -> _Innovations:
    ratio, shape = samples.sampling.ratio, samples.shape
    weights = weights / (2 * weights.sum())
    # On one grid the highest frequencies hold only noise, so they are left out.
    smoothing = blur.spread(ratio) / 2 if ratio == (1, 1) else 0
    frequencies = np.hypot(fft.fftfreq(shape[0])[:, None], fft.rfftfreq(shape[1]))
    response = roughness(weights, shape) * np.exp(-2 * (np.pi * smoothing * frequencies) ** 2)
    images = (fft.irfft2(fft.rfft2(image) * response, shape) for image in (*samples.coarse, seen))
    values = np.stack([image[samples.usable] for image in images])
    joint = values @ values.T / values.shape[1]
    # A constant band is given any variance, and no tie to the others.
    variances = np.diag(joint)
    varies = variances > (1e-12 * np.append(samples.means, samples.fine_mean)) ** 2
    joint = joint * np.outer(varies, varies) + np.diag(np.where(varies, _RIDGE * variances, 1))

    blur_power = np.abs(samples.response(blur, offset)) ** 2
    prior = roughness(weights, samples.fine_shape)
    prior[0, 0] = np.inf
    spectra = 1, fold(blur_power, shape, ratio), fold(blur_power / prior, shape, ratio)
    return _Innovations(joint, *(fft.irfft2(response**2 * one, shape)[0, 0] for one in spectra))


def _clique_weights(bands: Floats, usable: Mask) -> Floats:
    """Pseudo-likelihood: the k ≥ 0, summing to ½, with which neighbours best predict a pixel."""
    gram = _RIDGE * np.eye(len(CLIQUES))
    for band in bands:
        pairs = [
            np.roll(band, (r, c), (1, 2)) + np.roll(band, (-r, -c), (1, 2)) for r, c in CLIQUES
        ]
        curvatures = np.stack([(pair - 2 * band)[usable] for pair in pairs])
        own = curvatures @ curvatures.T
        gram += own / (np.trace(own) or 1)
    # Minimising kᵀGk + (Σk - 1)² gives the constrained minimum, up to scale.
    system = np.vstack([np.linalg.cholesky(gram).T, np.ones(len(CLIQUES))])
    weights: Floats = optimize.nnls(system, np.eye(len(system))[-1])[0]
    weights[:2] = np.maximum(weights[:2], 0.02 * weights.sum())  # so that all pixels are linked
    return np.asarray(weights / (2 * weights.sum()))
