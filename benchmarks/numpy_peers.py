"""The fastest NumPy versions of our work that we could write.

Each Woodbury fit takes (L, n) arrays and returns the template K⁻¹s for K = diag(σ² + m) + R Rᵀ.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from threadpoolctl import ThreadpoolController

_BLAS = ThreadpoolController()


def plain(absent, present, sigma, threads):
    """The textbook route: whiten everything, then one threaded dsyrk."""
    with _BLAS.limit(limits=threads):
        average = np.full(len(absent), 1 / len(absent))
        mean = average @ absent
        whitener = (sigma**2 + mean) ** -0.5
        s = (average @ present - mean) * whitener
        b = absent - mean
        b *= whitener / np.sqrt(len(absent) - 1)
        q = b @ b.T + np.eye(len(b))
        return (s - np.linalg.solve(q, b @ s) @ b) * whitener


def blocked(absent, present, sigma, threads, dtype=np.float64, width=1024):
    """Our own plan in NumPy: each thread whitens and multiplies blocks that stay in cache.

    With float32 the Gram matrix only preconditions conjugate gradients in double precision.
    """
    cases, pixels = absent.shape
    average, scale = np.full(cases, 1 / cases), 1 / np.sqrt(cases - 1)
    mean, whitener, s = np.empty((3, pixels))
    shares = [slice(pixels * i // threads, pixels * (i + 1) // threads) for i in range(threads)]

    def gram_share(share):
        gram, room = np.zeros((cases, cases)), np.empty((cases, width), dtype)
        present_mean = average @ present[:, share]
        for first in range(share.start, share.stop, width):
            block = slice(first, min(first + width, share.stop))
            mean[block] = average @ absent[:, block]
            whitener[block] = (sigma**2 + mean[block]) ** -0.5
            b = room[:, : block.stop - first]
            np.subtract(absent[:, block], mean[block], out=b, casting="same_kind")
            b *= (whitener[block] * scale).astype(dtype)
            gram += b @ b.T
            if dtype == np.float64:
                local = slice(first - share.start, block.stop - share.start)
                right[shares.index(share)] += b @ (
                    (present_mean[local] - mean[block]) * whitener[block]
                )
        s[share] = (present_mean - mean[share]) * whitener[share]
        return gram

    # Centring the L coefficients stands for centring the cases, so BLAS reads those in place.
    def expand(y):
        y = (y - y.mean()) * scale
        return np.concatenate([*pool.map(lambda share: y @ absent[:, share], shares)]) * whitener

    def reduce(x):
        x = x * whitener
        y = sum(pool.map(lambda share: absent[:, share] @ x[share], shares))
        return (y - y.mean()) * scale

    right = np.zeros((threads, cases))
    with _BLAS.limit(limits=1), ThreadPoolExecutor(threads) as pool:
        q = sum(pool.map(gram_share, shares))
        q = cho_factor(q + np.eye(cases) + q.trace() / cases**2, check_finite=False)
        if dtype == np.float64:
            return (s - expand(cho_solve(q, right.sum(axis=0)))) * whitener
        x, residual, direction, last = s, reduce(s), 0, np.inf
        for _ in range(20):
            correction = cho_solve(q, residual, check_finite=False)
            energy = residual @ correction
            if energy < (3e-11) ** 2 * (x @ x):
                break
            direction = correction + energy / last * direction
            image = expand(direction)
            product = direction + reduce(image)
            step = energy / (direction @ product)
            x, residual, last = x - step * image, residual - step * product, energy
        return x * whitener


def noise_trials(cases, templates, sigma, trials_a_case, threads):
    """Scores of noisy cases. As in our sampler, read noise takes one draw for each observer."""

    def one_case(index):
        generator = np.random.Generator(np.random.SFC64(index))
        counts = generator.poisson(cases[index], (trials_a_case, cases.shape[1]))
        return counts.astype(np.float64) @ templates.T

    with _BLAS.limit(limits=1), ThreadPoolExecutor(threads) as pool:
        scores = np.concatenate([*pool.map(one_case, range(len(cases)))])
    covariance = sigma**2 * templates @ templates.T
    mean = np.zeros(len(templates))
    return scores + np.random.default_rng(0).multivariate_normal(mean, covariance, len(scores))
