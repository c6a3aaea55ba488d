"""Finding where a function is zero. SciPy is slow to import, so it waits until it is needed."""

from collections.abc import Callable

__all__ = ["root"]


def root(function: Callable[[float], float], low: float, high: float) -> float:
    """The function must have opposite signs at `low` and `high`."""
    import scipy.special  # noqa: F401  (first, or Python 3.14's threads may deadlock in SciPy)
    from scipy.optimize import brentq

    return float(brentq(function, low, high))
