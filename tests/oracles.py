"""Test data, and literal versions of the equations in extended precision."""

import numpy as np
from scipy.linalg import lu_factor, lu_solve

WIDE = np.longdouble


def speckle(rng, cases, shape, brightness=100.0, modes=None):
    """Positive cases whose pixels differ in brightness, and vary together in a few modes."""
    pixels = int(np.prod(shape))
    profile = brightness * 10 ** rng.uniform(-2, 0, pixels)
    if modes is None:
        field = rng.standard_normal((cases, pixels))
    else:
        field = rng.standard_normal((cases, modes)) @ rng.standard_normal((modes, pixels))
        field /= np.sqrt(modes)
    return (profile * np.exp(0.3 * field)).reshape(cases, *shape)


def columns(cases):
    """The paper's R, transposed: centred cases over sqrt(L - 1)."""
    flat = cases.reshape(len(cases), -1).astype(WIDE)
    return (flat - flat.mean(axis=0)) / np.sqrt(WIDE(len(flat) - 1))


def paper_model(absent, present, sigma):
    """The diagonal D, the rows of Rᵀ, and the signal."""
    pixels = absent[0].size
    mean = absent.astype(WIDE).mean(axis=0)
    rows = columns(absent)
    if present.ndim > absent.ndim:
        rows = np.concatenate([rows, columns(present.astype(WIDE).mean(axis=0))])
    # Subtracting a case first is exact, and keeps a faint signal's digits.
    signal = (present.astype(WIDE) - absent[0]).reshape(-1, pixels).mean(axis=0)
    signal -= (absent.astype(WIDE) - absent[0]).reshape(-1, pixels).mean(axis=0)
    return (WIDE(1) * np.square(sigma) + mean).ravel(), rows, signal


def refined_solve(diagonal, rows, right):
    """Solve the dense n x n system, and refine with residuals in extended precision."""
    narrow = rows.astype(np.float64)
    factors = lu_factor(np.diag(diagonal.astype(np.float64)) + narrow.T @ narrow)
    solution = np.zeros(right.shape, WIDE)
    for _ in range(12):
        residual = right - (diagonal * solution.T).T - rows.T @ (rows @ solution)
        step = lu_solve(factors, residual.astype(np.float64))
        solution += step
    assert np.linalg.norm(step) < 1e-12 * np.linalg.norm(solution), "the oracle did not converge"
    return solution.astype(np.float64)


def paper_template(absent, present, sigma):
    return refined_solve(*paper_model(absent, present, sigma)).reshape(absent.shape[1:])


def condition_of_q(absent, sigma):
    diagonal, rows, _ = paper_model(absent, absent, sigma)
    return 1 + np.linalg.norm((rows / np.sqrt(diagonal)).astype(np.float64), 2) ** 2


def relative_error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)
