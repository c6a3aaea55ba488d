"""The fastest NumPy versions of our work that we could write.

Each Woodbury fit takes (L, n) arrays and returns the template K⁻¹s for K = diag(σ² + m) + R Rᵀ.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from threadpoolctl import ThreadpoolController

_BLAS = ThreadpoolController()


def plain(absent, present, sigma, threads, room=None):
    """The textbook route: whiten everything, into `room` if given, then one threaded dsyrk."""
    with _BLAS.limit(limits=threads):
        average = np.full(len(absent), 1 / len(absent))
        mean = average @ absent
        whitener = (sigma**2 + mean) ** -0.5
        s = (average @ present - mean) * whitener
        b = np.subtract(absent, mean, out=room)
        b *= whitener / np.sqrt(len(absent) - 1)
        q = b @ b.T + np.eye(len(b))
        return (s - np.linalg.solve(q, b @ s) @ b) * whitener


def blocked(absent, present, sigma, threads, dtype=np.float64, width=4096):
    """Our own plan in NumPy: each thread whitens and multiplies blocks that stay in cache.

    With float32 the Gram matrix only preconditions conjugate gradients in double precision.
    """
    cases, pixels = absent.shape
    average, scale = np.full(cases, 1 / cases), 1 / np.sqrt(cases - 1)
    whitener, s = np.empty((2, pixels))
    shares = [slice(pixels * i // threads, pixels * (i + 1) // threads) for i in range(threads)]

    def gram_share(share):
        gram, right = np.zeros((cases, cases)), np.zeros(cases)
        room = np.empty((cases, width), dtype)
        for first in range(share.start, share.stop, width):
            block = slice(first, min(first + width, share.stop))
            present_mean, mean = average @ present[:, block], average @ absent[:, block]
            whitener[block] = (sigma**2 + mean) ** -0.5
            s[block] = (present_mean - mean) * whitener[block]
            b = room[:, : len(mean)]
            np.subtract(absent[:, block], mean, out=b, casting="same_kind")
            b *= (whitener[block] * scale).astype(dtype)
            gram += b @ b.T
            right += b @ s[block].astype(dtype)
        return gram, right

    # Centring the L coefficients stands for centring the cases, so BLAS reads those in place.
    def expand(y):
        y = (y - y.mean()) * scale
        return np.concatenate([*pool.map(lambda share: y @ absent[:, share], shares)]) * whitener

    def reduce(x):
        x = x * whitener
        y = sum(pool.map(lambda share: absent[:, share] @ x[share], shares))
        return (y - y.mean()) * scale

    with _BLAS.limit(limits=1), ThreadPoolExecutor(threads) as pool:
        gram, right = map(sum, zip(*pool.map(gram_share, shares), strict=True))
        q = cho_factor(gram + np.eye(cases) + gram.trace() / cases**2, check_finite=False)
        y = cho_solve(q, right, check_finite=False)
        x = s - expand(y)
        if dtype == np.float64:
            return x * whitener
        residual, direction, last = reduce(x) - (y - y.mean()), 0, np.inf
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


def noise_trials(cases, templates, trials_a_case, threads):
    """Scores under photon noise. Read noise is left out, as it takes one draw for a whole score."""

    def one_case(index):
        generator = np.random.Generator(np.random.SFC64(index))
        # With the trials innermost, NumPy's branches repeat, which makes it faster.
        counts = generator.poisson(cases[index, :, None], (cases.shape[1], trials_a_case))
        return templates @ counts.astype(np.float64)

    with _BLAS.limit(limits=1), ThreadPoolExecutor(threads) as pool:
        return np.concatenate([*pool.map(one_case, range(len(cases)))], axis=1)
