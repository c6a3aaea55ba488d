"""inject: fake sources, by which any search can be tested."""

from collections.abc import Sequence

import numpy as np

from prewhiten.arrays import Floats
from prewhiten.errors import InputError, real_number
from prewhiten.io.sources import Source
from prewhiten.scanning.angles import read_angles
from prewhiten.scanning.center import checked_center, find_star
from prewhiten.scanning.cube import Cube
from prewhiten.scanning.psf import Psf
from prewhiten.scanning.sky import Sky

__all__ = ["inject"]


def inject(
    cube: Source,
    psf: Source,
    sources: Sequence[Sequence[float]],
    *,
    angles: Source | None = None,
    center: tuple[float, float] | None = None,
    north_offset: float = 0.0,
) -> Floats:
    """Return a copy of `cube`, as (frames, rows, columns), with point sources added.

    Parameters
    ----------
    sources : (row, column, flux), or a list of them
        Where each would lie in the maps of `scan`, and its flux in multiples of `psf`. A negative
        flux removes a source.
    cube, psf, angles, center, north_offset
        As for `scan`.

    Examples
    --------
    >>> psf = np.outer([0, 1, 2, 1, 0], [0, 1, 2, 1, 0])
    >>> cube = inject(np.zeros((2, 9, 9)), psf, (4, 7, 10), angles=[0, 90], center=(4, 4))
    >>> [divmod(int(frame.argmax()), 9) for frame in cube], round(float(cube.max()))
    ([(4, 7), (1, 4)], 40)
    """
    frames, point = Cube.read(cube), Psf.read(psf)
    try:
        listed = np.asarray(sources, float).reshape(-1, 3)
    except TypeError, ValueError:
        listed = np.full((1, 3), np.nan)
    if not np.isfinite(listed).all() or np.shape(sources)[-1] not in (0, 3):
        raise InputError(f"The sources are {sources!r}; give (row, column, flux) for each.")
    degrees = np.zeros(len(frames)) if angles is None else read_angles(angles, len(frames))[1]
    degrees += real_number("The offset to north", north_offset)
    if center is None:
        center = find_star(frames, point.fwhm)[0] if degrees.any() else (0, 0)
    sky = Sky(frames.shape, checked_center(center, frames.shape), np.radians(degrees))
    result = np.empty((len(frames), *frames.shape))
    for chunk, values in frames:
        for row, column, flux in listed:
            point.add_to(values, sky.places(row, column, chunk), flux)
        result[chunk] = values
    return result
