"""Reading the sky's rotation, and refusing angles that would lose a planet without a word."""

import math
import os
from pathlib import Path

import numpy as np

from prewhiten.arrays import Floats, shape_text
from prewhiten.errors import InputError
from prewhiten.io.formats import has_known_suffix
from prewhiten.io.formats.choice import split_source
from prewhiten.io.sources import Source, read_finite
from prewhiten.io.tables import read_numbers

__all__ = ["read_angles", "require_rotation"]


def read_angles(source: Source, frames: int) -> tuple[str, Floats]:
    """Their name, and one angle for each frame, in degrees, without jumps of a whole turn."""
    if isinstance(source, str | os.PathLike) and not has_known_suffix(split_source(source)[0]):
        name, values = os.fspath(source), read_numbers(Path(source))
    else:
        name, values = read_finite(source, "The list of angles")
    if values.size != frames or max(values.shape, default=1) != frames:
        raise InputError(
            f"{name} is {shape_text(values.shape)}, but the cube has {frames} frames. Give one "
            "angle for each frame, as a row or a column."
        )
    values = values.ravel()
    # A whole turn in radians, wrapped or not, stays within these bounds.
    if np.ptp(values) > 0 and np.abs(values).max() <= 2 * math.pi:
        raise InputError(
            f"{name} runs from {values.min():.3g} to {values.max():.3g}, which looks like radians. "
            "Give degrees. If these are degrees, add 360 to each."
        )
    return name, np.unwrap(values, period=360)


def require_rotation(name: str, degrees: Floats, fwhm: float, reach: float) -> float:
    """The separation beyond which a source moves by its own width. It must be within `reach`."""
    span = float(np.ptp(degrees))
    chord = 2 * math.sin(math.radians(min(span, 180)) / 2)
    if chord * reach < fwhm:
        needed = math.degrees(fwhm / reach)
        raise InputError(
            f"{name} spans {span:.3g} degrees, which is too little rotation to tell a source from "
            f"the speckles: even at the field's edge that takes {needed:.3g}. Use a longer "
            "sequence, or a training ensemble."
        )
    return fwhm / chord
