"""Autoregressive fields of unit variance, whose correlations may change from pixel to pixel.

Each function turns white noise of (..., rows, columns) into a field. `horizontal` and `vertical`
have that shape too. The first row and column start the recursion, so nothing is thrown away.
"""

import numpy as np

from prewhiten.arrays import Floats

__all__ = ["cascade", "double_root", "three_term"]


def three_term(noise: Floats, horizontal: Floats, vertical: Floats) -> Floats:
    """x[i,j] = a x[i,j-1] + b x[i-1,j] - a b x[i-1,j-1] + sqrt((1 - a²)(1 - b²)) n[i,j].

    The variance is 1 only where the maps change slowly.
    """
    *cases, rows, columns = noise.shape
    border = [(0, 0)] * len(cases) + [(1, 0), (1, 0)]
    x, a, b = (np.pad(one, border) for one in (noise, horizontal, vertical))
    a[..., :, 1] = b[..., 1, :] = 0
    x *= np.sqrt((1 - a**2) * (1 - b**2))
    x, a, b = (one.reshape(*cases, -1) for one in (x, a, b))
    # An anti-diagonal depends only on earlier ones. Flattened, it has a stride of `columns`.
    for diagonal in range(2, rows + columns + 1):
        first = diagonal + max(1, diagonal - columns) * columns
        stop = diagonal + min(rows, diagonal - 1) * columns + 1
        here, left, above, corner = (
            np.s_[..., first - back : stop - back : columns]
            for back in (0, 1, columns + 1, columns + 2)
        )
        x[here] += a[here] * x[left] + b[here] * (x[above] - a[here] * x[corner])
    return x.reshape(*cases, rows + 1, columns + 1)[..., 1:, 1:]


def cascade(noise: Floats, horizontal: Floats, vertical: Floats) -> Floats:
    """First-order recursions along the rows, then the columns. The variance is 1 for any maps."""
    return _first_order(_first_order(noise, horizontal, -1), vertical, -2)


def double_root(noise: Floats, horizontal: Floats, vertical: Floats) -> Floats:
    """x[k] = 2 rho x[k-1] - rho² x[k-2] + e along the rows, then the columns: a smoother field."""
    return _second_order(_second_order(noise, horizontal, -1), vertical, -2)


def _first_order(noise: Floats, correlation: Floats, axis: int) -> Floats:
    x, rho = np.moveaxis(noise, axis, 0).copy(), np.moveaxis(correlation, axis, 0).copy()
    x[1:] *= np.sqrt(1 - rho[1:] ** 2)
    for k in range(1, len(x)):
        x[k] += rho[k] * x[k - 1]
    return np.moveaxis(x, 0, axis)


def _second_order(noise: Floats, root: Floats, axis: int) -> Floats:
    """As a normalised lattice: each step is two rotations, so the variance is 1 for any roots."""
    x, rho = np.moveaxis(noise, axis, 0).copy(), np.moveaxis(root, axis, 0).copy()
    first, second = 2 * rho / (1 + rho**2), -(rho**2)  # the partial correlations
    second[:2] = 0
    backward = np.zeros_like(x[0])
    for k in range(1, len(x)):
        forward = second[k] * backward + np.sqrt(1 - second[k] ** 2) * x[k]
        rest = np.sqrt(1 - first[k] ** 2)
        x[k] = first[k] * x[k - 1] + rest * forward
        backward = rest * x[k - 1] - first[k] * forward
    return np.moveaxis(x, 0, axis)
