"""The fastest NumPy versions of our work that we could write. Callers set BLAS's threads.

Each fit takes (L, n) arrays of any type, and returns the template K⁻¹s for K = diag(σ² + m) + R Rᵀ.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
from scipy.linalg import cho_factor, cho_solve

_CACHED_VALUES = 1 << 16  # as doubles, about half of a core's second-level cache
_pool = cache(ThreadPoolExecutor)


def in_threads(work, items, threads):
    return [*(_pool(threads).map if threads > 1 else map)(work, items)]


def shares_of(count, threads):
    return [slice(count * i // threads, count * (i + 1) // threads) for i in range(threads)]


def _blocks_of(share, width):
    firsts = range(share.start, share.stop, width)
    return [slice(first, min(first + width, share.stop)) for first in firsts]


def _mean(cases):
    if cases.dtype == np.float64:
        return np.full(len(cases), 1 / len(cases)) @ cases
    return cases.mean(axis=0, dtype=np.float64)


def _whitened(absent, present, sigma, room):
    mean = _mean(absent)
    whitener = (sigma**2 + mean) ** -0.5
    b = np.subtract(absent, mean, out=room)
    b *= whitener / np.sqrt(len(absent) - 1)
    return b, (_mean(present) - mean) * whitener, whitener


def plain(absent, present, sigma, room=None):
    """The textbook route: whiten everything, into `room` if given, then one threaded dsyrk."""
    b, s, whitener = _whitened(absent, present, sigma, room)
    q = b @ b.T + np.eye(len(b))
    return (s - np.linalg.solve(q, b @ s) @ b) * whitener


def smaller_side(absent, present, sigma, room=None):
    """The same by Cholesky, and on the n x n form if there are more cases than pixels."""
    b, s, whitener = _whitened(absent, present, sigma, room)
    is_direct = len(b) > len(s)
    q = b.T @ b if is_direct else b @ b.T
    q.flat[:: len(q) + 1] += 1
    q = cho_factor(q.T, lower=True, overwrite_a=True, check_finite=False)
    if is_direct:
        return cho_solve(q, s, check_finite=False) * whitener
    return (s - cho_solve(q, b @ s, check_finite=False) @ b) * whitener


def blocked(absent, present, sigma, threads, dtype=np.float64, width=4096):
    """Our own plan in NumPy: each thread whitens and multiplies blocks that stay in cache.

    With float32 the Gram matrix only preconditions conjugate gradients in double precision.
    """
    cases, pixels = absent.shape
    scale = 1 / np.sqrt(cases - 1)
    whitener, s = np.empty((2, pixels))
    shares = shares_of(pixels, threads)
    # BLAS reads doubles in place. NumPy converts other types, so it is given them in pieces.
    piece = pixels if absent.dtype == np.float64 else max(_CACHED_VALUES // cases, 256)

    def gram_share(share):
        gram, right = np.zeros((cases, cases)), np.zeros(cases)
        room = np.empty((cases, min(width, share.stop - share.start)), dtype)
        for block in _blocks_of(share, width):
            present_mean, mean = _mean(present[:, block]), _mean(absent[:, block])
            whitener[block] = (sigma**2 + mean) ** -0.5
            s[block] = (present_mean - mean) * whitener[block]
            b = room[:, : len(mean)]
            np.subtract(absent[:, block], mean, out=b, casting="same_kind")
            b *= (whitener[block] * scale).astype(dtype)
            gram += b @ b.T
            right += b @ s[block].astype(dtype)
        return gram, right

    def by_pieces(work):
        done = in_threads(lambda share: [*map(work, _blocks_of(share, piece))], shares, threads)
        return [one for share in done for one in share]

    # Centring the L coefficients stands for centring the cases.
    def expand(y):
        y = (y - y.mean()) * scale
        return np.concatenate(by_pieces(lambda block: y @ absent[:, block])) * whitener

    def reduce(x):
        x = x * whitener
        y = sum(by_pieces(lambda block: absent[:, block] @ x[block]))
        return (y - y.mean()) * scale

    (gram, right), *others = in_threads(gram_share, shares, threads)
    for other in others:
        gram += other[0]
        right += other[1]
    gram += gram.trace() / cases**2
    gram.flat[:: cases + 1] += 1
    q = cho_factor(gram.T, lower=True, overwrite_a=True, check_finite=False)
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


def scores(cases, template, threads):
    """Matrix-vector products in double precision, on runs of cases that stay in cache."""
    run = len(cases) if cases.dtype == np.float64 else max(_CACHED_VALUES // len(template), 1)

    def score_share(share):
        return [cases[some] @ template for some in _blocks_of(share, run)]

    done = in_threads(score_share, shares_of(len(cases), threads), threads)
    return np.concatenate([one for share in done for one in share])


def noise_trials(cases, templates, trials_a_case, threads):
    """Scores under photon noise. Read noise is left out, as it takes one draw for a whole score."""

    def one_case(index):
        generator = np.random.Generator(np.random.SFC64(index))
        # With the trials innermost, NumPy's branches repeat, which makes it faster.
        counts = generator.poisson(cases[index, :, None], (cases.shape[1], trials_a_case))
        return templates @ counts.astype(np.float64)

    return np.concatenate(in_threads(one_case, range(len(cases)), threads), axis=1)
