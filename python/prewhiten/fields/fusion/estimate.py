"""The parameters of the energy, estimated once for a scene.

Most come from the innovations of y and of H z: what is left of each pixel once its neighbours have
predicted it. Their covariance is C, the noise and τ², each times a gain that the model gives.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage, optimize

from prewhiten.arrays import Floats
from prewhiten.errors import InputError
from prewhiten.fields.fusion.aliases import fold
from prewhiten.fields.fusion.model import CLIQUES, Model, Sampling, roughness
from prewhiten.fields.fusion.registration import register
from prewhiten.fields.fusion.samples import Samples
from prewhiten.fields.fusion.settings import Settings

__all__ = ["estimate_model"]

Mask = NDArray[np.bool_]

_RIDGE = 1e-6
_STOP_GAIN = 0.03
_QUIETEST_PERCENT, _QUIETEST_SHARE = 5, 0.62  # that percentile of pure noise, over its variance
_LEAST_NOISE, _MOST_NOISE = 1e-3, 0.8  # as shares of the innovations' variance
# Spectra of real scenes fall faster than 1 / L, so the detail to be restored is weaker than the
# coarse image suggests.
_FINE_DETAIL = 0.5


def estimate_model(samples: Samples, given: Settings, find_offset: bool, name: str) -> Model:
    """Complete the `given` settings. Messages call the coarse image `name`."""
    ratio, usable, shape = samples.sampling.ratio, samples.usable, samples.shape
    if not given.is_complete and usable.sum() < 2 * len(samples.means) + 4:
        raise InputError(
            f"{name} has only {usable.sum()} pixels with data under the fine image, too few to "
            "estimate the model; give larger images, or set blur, noise, mix, fine_noise, weights "
            "and covariance."
        )
    blur, offset = register(samples, given.blur, find_offset)
    seen = samples.degraded(blur, offset)
    weights = _clique_weights(samples.coarse, usable) if given.weights is None else given.weights

    # On one grid the highest frequencies hold only noise, so the innovations leave them out.
    smoothing = blur.spread(ratio) / 2 if ratio == (1, 1) else 0
    frequencies = np.hypot(fft.fftfreq(shape[0])[:, None], fft.rfftfreq(shape[1]))
    unit_weights = weights / (2 * weights.sum())
    innovate = roughness(unit_weights, shape) * np.exp(-2 * (np.pi * smoothing * frequencies) ** 2)
    innovations = np.stack(
        [
            fft.irfft2(fft.rfft2(image) * innovate, shape)[usable]
            for image in (*samples.coarse, seen)
        ]
    )
    joint = innovations @ innovations.T / innovations.shape[1]
    variances = np.diag(joint)
    is_flat = variances <= (1e-12 * np.append(samples.means, samples.fine_mean)) ** 2
    joint = joint * np.outer(~is_flat, ~is_flat) + np.diag(np.where(is_flat, 1, _RIDGE * variances))

    def gain(power: Floats | float) -> float:
        """The variance of the innovations of a field with this coarse spectrum."""
        return float(fft.irfft2(innovate**2 * power, shape)[0, 0])

    blur_power = np.abs(samples.response(blur, offset)) ** 2
    prior = roughness(unit_weights, samples.fine_shape)
    prior[0, 0] = np.inf

    noise = _noise(samples, joint / gain(1)) if given.noise is None else given.noise
    if given.noise is None and given.blur is None and ratio == (1, 1):
        noise = np.maximum(noise, _in_stop_band(samples, blur_power))
    signal = _less_noise(joint[:-1, :-1], noise * np.sqrt(gain(1)))
    mix = np.linalg.solve(signal, joint[:-1, -1]) if given.mix is None else given.mix
    fine_noise = given.fine_noise
    if fine_noise is None:
        # What the bands do not explain: as white noise, or, if that is more, at any scale.
        unexplained = joint[-1, -1] - 2 * mix @ joint[:-1, -1] + mix @ signal @ mix
        white = max(unexplained, _RIDGE * joint[-1, -1]) / gain(fold(blur_power, shape, ratio))
        fine_noise = max(white, np.var(seen[usable] - mix @ samples.coarse[:, usable])) ** 0.5
    covariance = given.covariance
    if covariance is None:
        covariance = _FINE_DETAIL * signal / gain(fold(blur_power / prior, shape, ratio))
    bias = samples.fine_mean - mix @ samples.means if given.bias is None else given.bias
    return Model(
        Sampling(ratio, offset),
        blur,
        noise,
        mix,
        float(bias),
        float(fine_noise),
        weights,
        covariance,
        samples.means,
    )


def _clique_weights(bands: Floats, usable: Mask) -> Floats:
    """Pseudo-likelihood: the k ≥ 0, summing to ½, with which neighbours best predict a pixel."""
    gram = _RIDGE * np.eye(len(CLIQUES))
    for band in bands:
        pairs = [np.roll(band, d, (1, 2)) + np.roll(band, np.negative(d), (1, 2)) for d in CLIQUES]
        curvatures = np.stack([(pair - 2 * band)[usable] for pair in pairs])
        own = curvatures @ curvatures.T
        gram += own / (np.trace(own) or 1)
    # Minimising kᵀGk + (Σk - 1)² gives the constrained minimum, up to scale.
    system = np.vstack([np.linalg.cholesky(gram).T, np.ones(len(CLIQUES))])
    weights: Floats = optimize.nnls(system, np.eye(len(system))[-1])[0]
    weights[:2] = np.maximum(weights[:2], 0.02 * weights.sum())  # so that all pixels are linked
    return np.asarray(weights / (2 * weights.sum()))


def _noise(samples: Samples, joint: Floats) -> Floats:
    """Each band's standard deviation in its quietest parts.

    Texture inflates that. But noise is not shared, so it is at most what the other images leave
    unexplained. `joint` is the innovations' covariance, scaled to keep the variance of white noise.
    """
    curvature = np.outer([1, -2, 1], [1, -2, 1])[None] / 6
    quietest = []
    for band in samples.coarse:
        energy = ndimage.uniform_filter(ndimage.correlate(band, curvature) ** 2, (1, 9, 9))
        energy = energy[samples.usable]
        moving = energy[energy > 1e-9 * energy.mean()]  # saturated parts hide their noise
        quietest.append(np.percentile(moving, _QUIETEST_PERCENT) if moving.size else 0)
    spreads = np.sqrt(np.diag(joint))
    precision = np.linalg.inv(joint / np.outer(spreads, spreads))[:-1, :-1]
    shares = np.minimum(
        np.divide(quietest, _QUIETEST_SHARE) / spreads[:-1] ** 2, 1 / np.diag(precision)
    )
    largest = np.linalg.eigvalsh(precision * np.sqrt(np.outer(shares, shares)))[-1]
    shares *= _MOST_NOISE / max(largest, _MOST_NOISE)
    return np.asarray(spreads[:-1] * np.sqrt(np.maximum(shares, _LEAST_NOISE)))


def _in_stop_band(samples: Samples, blur_power: Floats) -> Floats:
    """The noise that would explain what y holds where the blur passes next to nothing.

    If the true filter has side lobes that the estimate lacks, they must not be deconvolved.
    """
    stop = np.exp(-blur_power / _STOP_GAIN**2)
    share = float(fft.irfft2(stop**2, samples.shape)[0, 0])
    if share < 0.1:
        return np.zeros(len(samples.coarse))
    passed = fft.irfft2(fft.rfft2(samples.coarse) * stop, samples.shape)[:, samples.usable]
    return np.asarray(passed.std(axis=1) / np.sqrt(share))


def _less_noise(covariance: Floats, noise: Floats) -> Floats:
    """Subtract independent noise, but leave every direction some of its variance."""
    scales = np.outer(noise, noise)
    variances, axes = np.linalg.eigh(covariance / scales)
    kept = np.maximum(variances - 1, (1 - _MOST_NOISE) * variances)
    return np.asarray((axes * kept) @ axes.T * scales)
