"""Where the coarse pixels lie on the fine grid."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from prewhiten.arrays import Floats, shape_text
from prewhiten.errors import InputError
from prewhiten.fields.fusion.model import Sampling
from prewhiten.fields.fusion.resampling import resampled
from prewhiten.fields.fusion.settings import numbers
from prewhiten.io.raster import Raster

__all__ = ["Alignment", "align", "coarse_position", "is_beyond"]

_LARGEST_RATIO = 64
_NEGLIGIBLE = 0.05  # fine pixels of drift across the whole image


@dataclass(frozen=True)
class Alignment:
    coarse: Raster  # resampled, if its own ratio is not whole
    sampling: Sampling
    is_guessed: bool  # whether the offset assumes that the two images are centred on each other
    notes: tuple[str, ...] = ()


def coarse_position(sampling: Sampling, axis: int, part: slice) -> Floats:
    """Where some fine rows, or columns, lie on the coarse grid."""
    fine: Floats = np.arange(part.start, part.stop, dtype=float)
    return (fine - sampling.offset[axis]) / sampling.ratio[axis]


def is_beyond(position: Floats, coarse: Raster, axis: int) -> NDArray[np.bool_]:
    """Values are extrapolated up to the centre of the first pixel that is lacking.

    Bare arrays have one more, since cropping and sampling may each have cost them a part of one.
    """
    reach = 1 if coarse.georeferencing else 2
    return (position <= -reach) | (position >= coarse.shape[1 + axis] - 1 + reach)


def align(
    coarse: Raster, fine: Raster, ratio: ArrayLike | None, offset: ArrayLike | None
) -> Alignment:
    """From the geotransforms, or else the shapes. A given `ratio` or `offset` overrules them."""
    sizes, fine_sizes = np.array(coarse.shape[1:]), np.array(fine.shape[1:])
    is_mapped, notes = bool(coarse.georeferencing and fine.georeferencing), []
    if is_mapped:
        steps, first = _from_maps(coarse, fine)
        if ratio is not None and not np.allclose(numbers("ratio", ratio, 2), steps, 1e-3):
            raise InputError(
                f"ratio is {ratio!r}, but the pixels of {coarse.name} are {steps[1]:g} times those "
                f"of {fine.name}; leave it out."
            )
    else:
        steps = _from_shapes(coarse, fine) if ratio is None else numbers("ratio", ratio, 2)
        if steps.min() < 1:
            raise InputError(
                f"ratio is {ratio!r}; give fine pixels for each coarse one, 1 or more."
            )
        # Programs crop at the far edge; only shared pixel centres make the sizes differ evenly.
        centred = (fine_sizes - 1 - steps * (sizes - 1)) / 2
        first = np.where((steps == 2) & (np.abs(centred - 0.5) <= 0.5), centred, (steps - 1) / 2)
        if coarse.georeferencing or fine.georeferencing:
            notes.append(
                "Only one image is georeferenced, so both are taken to show the same area."
            )
    if offset is not None:
        first = numbers("offset", offset, 2)

    ends = np.sort([first - steps / 2, first + steps * (sizes - 0.5)], axis=0)
    if (ends[1] <= 0).any() or (ends[0] >= fine_sizes - 1 + 1e-9).any():
        raise InputError(
            f"{coarse.name} does not overlap {fine.name}: it covers rows {ends[0, 0]:.0f} to "
            f"{ends[1, 0]:.0f} and columns {ends[0, 1]:.0f} to {ends[1, 1]:.0f} of that image's "
            f"{shape_text(fine.shape[1:])}. Give two images of the same ground."
        )
    whole = np.rint(np.abs(steps))
    if whole.max() > _LARGEST_RATIO:
        raise InputError(
            f"The pixels of {coarse.name} are {whole.max():g} times those of {fine.name}; average "
            f"the fine image down to a ratio of {_LARGEST_RATIO} or less."
        )
    is_whole = (np.abs(steps - whole) * sizes < _NEGLIGIBLE).all()
    if not is_whole:
        counts = np.maximum(1, np.rint((ends[1] - ends[0]) / whole))
        start = ends.mean(axis=0) - whole * (counts - 1) / 2
        down, across = (
            (start[axis] + whole[axis] * np.arange(counts[axis]) - first[axis]) / steps[axis]
            for axis in (0, 1)
        )
        coarse, first = resampled(coarse, down, across), start
        notes.append(
            f"The ratio of the pixels is {steps[0]:.6g} x {steps[1]:.6g}, so the coarse image was "
            f"first resampled to {whole[0]:.0f} x {whole[1]:.0f}."
        )
    top, left = np.round(first, 6).tolist()
    sampling = Sampling((int(whole[0]), int(whole[1])), (top, left))
    is_guessed = bool(is_whole) and not is_mapped and offset is None
    return Alignment(coarse, sampling, is_guessed, tuple(notes))


def _from_maps(coarse: Raster, fine: Raster) -> tuple[Floats, Floats]:
    """Fine pixels for each coarse one, and the place of the first, as (row, column)."""
    remedy = f"reproject it to match {fine.name}, as with gdalwarp"
    if coarse.crs and fine.crs and coarse.crs != fine.crs:
        raise InputError(
            f"{coarse.name} is in the projection {coarse.crs}, not {fine.crs}; {remedy}."
        )
    to_map = [np.reshape([*(one.transform or ()), 0, 0, 1], (3, 3)) for one in (coarse, fine)]
    for raster, matrix in zip((coarse, fine), to_map, strict=True):
        if not np.isfinite(matrix).all() or np.linalg.det(matrix) == 0:
            raise InputError(f"{raster.name} has pixels of no size; correct its geotransform.")
    to_fine = np.linalg.solve(to_map[1], to_map[0])
    if (
        max(abs(to_fine[0, 1]) * coarse.shape[1], abs(to_fine[1, 0]) * coarse.shape[2])
        > _NEGLIGIBLE
    ):
        raise InputError(f"{coarse.name} is rotated against the fine grid; {remedy}.")
    steps = np.diag(to_fine)[1::-1]
    if np.abs(steps).min() < 0.99:
        raise _swapped(coarse, fine)
    return steps, (to_fine @ [0.5, 0.5, 1])[1::-1] - 0.5


def _from_shapes(coarse: Raster, fine: Raster) -> Floats:
    """A whole ratio R fits if the sizes agree to within one coarse pixel."""
    sizes, fine_sizes = np.array(coarse.shape[1:]), np.array(fine.shape[1:])
    if (fine_sizes < sizes).any():
        raise _swapped(coarse, fine)
    exact = fine_sizes / sizes
    common = float(exact[sizes.argmax()])
    for whole in sorted({math.floor(common), math.ceil(common)}, key=lambda r: abs(r - common)):
        if (np.abs(fine_sizes - whole * sizes) < whole).all():
            return np.full(2, float(whole))
    if not (fine_sizes % sizes).any() or (np.abs(fine_sizes - common * sizes) < 1).all():
        return np.asarray(exact)
    raise InputError(
        f"{coarse.name} is {shape_text(coarse.shape[1:])} pixels and {fine.name} is "
        f"{shape_text(fine.shape[1:])}, which no ratio relates; crop them to the same ground, or "
        "give ratio and offset."
    )


def _swapped(coarse: Raster, fine: Raster) -> InputError:
    return InputError(
        f"{coarse.name} ({shape_text(coarse.shape[1:])} pixels) is finer than {fine.name} "
        f"({shape_text(fine.shape[1:])}); give the coarse bands first and the fine image last."
    )
