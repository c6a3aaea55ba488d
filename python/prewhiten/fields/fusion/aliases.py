"""Keeping every R-th sample, and its transpose, on the half spectra of ``rfft2``.

Each coarse frequency has R² fine ones that alias to it.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

__all__ = ["fold", "unfold"]

Array = NDArray[Any]


def fold(spectrum: Array, shape: tuple[int, int], ratio: tuple[int, int]) -> Array:
    """The mean over aliases, which is the spectrum of the samples. `shape` is the coarse grid's."""
    rows, columns = shape
    lead = spectrum.shape[:-2]
    short = spectrum.reshape(*lead, ratio[0], rows, -1).sum(axis=-3)
    whole = _both_halves(short, columns * ratio[1]).reshape(*lead, rows, ratio[1], columns)
    return np.asarray(whole[..., : columns // 2 + 1].sum(axis=-2) * (1 / (ratio[0] * ratio[1])))


def unfold(spectrum: Array, shape: tuple[int, int], ratio: tuple[int, int]) -> Array:
    """The spectrum of the samples with zeros between them, as (..., 1, rows, fine columns).

    It repeats down the fine rows, so it broadcasts against (ratio, rows, fine columns).
    """
    whole = _both_halves(spectrum, shape[1])
    repeats, rest = divmod(shape[1] * ratio[1] // 2 + 1, shape[1])
    return np.concatenate([*[whole] * repeats, whole[..., :rest]], axis=-1)[..., None, :, :]


def _both_halves(half: Array, columns: int) -> Array:
    """A real image has X(-ω) = X(ω)*."""
    kept = half.shape[-1]
    whole = np.empty((*half.shape[:-1], columns), half.dtype)
    whole[..., :kept] = half
    mirror = half[..., columns - kept : 0 : -1]
    np.conjugate(mirror[..., :1, :], out=whole[..., :1, kept:])
    np.conjugate(mirror[..., :0:-1, :], out=whole[..., 1:, kept:])
    return whole
