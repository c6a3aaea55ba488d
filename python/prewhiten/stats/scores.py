"""Checks on the scores that a caller gives."""

import numpy as np
from numpy.typing import ArrayLike

from prewhiten.arrays import Floats, shape_text
from prewhiten.errors import InputError

__all__ = ["checked_scores"]


def checked_scores(given: ArrayLike, name: str) -> Floats:
    """Return one class's scores as float64. Messages call them `name`."""
    remedy = "give a 1-D array with one real number for each case."
    try:
        array = np.asarray(given)
        with np.errstate(over="ignore"):  # too large for float64 is reported as infinite below
            scores = array.astype(np.float64) if array.dtype.kind in "biufO" else None
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} are not an array of numbers ({error}); {remedy}") from error
    if scores is None:
        raise InputError(f"{name} are of type {array.dtype.name}; {remedy}")
    if scores.ndim != 1:
        raise InputError(f"{name} are not 1-D but {shape_text(scores.shape)}; {remedy}")
    if scores.size < 2:
        raise InputError(
            f"{name} {'hold one value' if scores.size else 'are empty'}; "
            "give at least two in each class, since an error needs a spread."
        )
    if isinstance(given, np.ma.MaskedArray):
        scores[np.ma.getmaskarray(given)] = np.nan
    bad = np.flatnonzero(~np.isfinite(scores))
    if bad.size:
        raise InputError(
            f"{name} hold {scores[bad[0]]} at index {bad[0]} ({bad.size} of {scores.size} are "
            "not finite); correct those cases or leave them out."
        )
    return scores
