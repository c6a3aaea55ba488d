"""Finding the star by the symmetry of its halo, since its core may be saturated or masked."""

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

from prewhiten.arrays import Floats
from prewhiten.errors import InputError
from prewhiten.scanning.cube import Cube
from prewhiten.scanning.rings import radial_mean

__all__ = ["checked_center", "find_star", "vertex"]

_HALO = 6  # PSF widths from the star, within which its light decides
_ROUND = 0.5  # the share of a star's detail that its radial profile must explain


def find_star(cube: Cube, fwhm: float) -> tuple[tuple[float, float], bool]:
    """The star's centre and True, or, if no round halo shows, the frame's middle and False."""
    mean, variance, _ = cube.moments()
    if not np.isfinite(mean).any():
        raise InputError(f"{cube.name} has no defined pixels; check its masks.")
    # Dead columns, padding and a saturated core never vary. Nor does most of a noiseless cube.
    is_dead = variance <= 0
    if np.count_nonzero(~is_dead) < fwhm**2 or np.median(variance[np.isfinite(mean)]) <= 0:
        is_dead &= mean == 0
    # Where the mean frame has been subtracted, the halo still shows in the noise.
    for image in (mean, np.sqrt(np.abs(variance))):
        center, roundness = _measure_center(np.where(is_dead, np.nan, image + 0 * mean), fwhm)
        if roundness > _ROUND:
            return center, True
    return ((cube.shape[0] - 1) / 2, (cube.shape[1] - 1) / 2), False


def _measure_center(image: Floats, fwhm: float) -> tuple[tuple[float, float], float]:
    """The point about which the image, which may hold NaN, is most nearly round, and how nearly."""
    is_known = np.isfinite(image)
    if not is_known.any():
        return (0, 0), 0
    # The square root keeps one bright speckle or companion from outvoting the halo.
    light = np.sqrt(np.maximum(np.where(is_known, image - np.median(image[is_known]), 0), 0))
    fine, broad = (
        ndimage.gaussian_filter(light, width)
        / np.maximum(ndimage.gaussian_filter(1.0 * is_known, width), 0.01)
        for width in (fwhm / 4, 2 * fwhm)
    )
    # The outer halo is cut off by the frame, which need not be centred on it.
    detail = (fine - broad) * is_known
    if not detail.any():
        return (0, 0), 0
    # Speckles on the diffraction rings are odd under a half turn, so that alone can be misled.
    turned = _half_turn_center(detail, is_known)
    rounded = _roundest(detail, is_known, turned, fwhm)
    agreed = (turned + rounded) / 2 if np.hypot(*(turned - rounded)) < fwhm / 8 else rounded
    row, column = np.clip(agreed, 0, np.array(image.shape) - 1).tolist()
    radius = np.hypot(np.arange(len(image))[:, None] - row, np.arange(image.shape[1]) - column)
    is_near = is_known & (radius < _HALO * fwhm)
    if not detail[is_near].any():
        return (0, 0), 0
    profile = radial_mean(detail, is_near, radius, fwhm / 8)
    return (row, column), float(np.sum(profile[is_near] ** 2) / np.sum(detail[is_near] ** 2))


def _half_turn_center(detail: Floats, is_known: NDArray[np.bool_]) -> Floats:
    """An image convolved with itself peaks at twice the point about which it is symmetric."""
    shape = [fft.next_fast_len(2 * size, real=True) for size in detail.shape]
    values, squares, known = (fft.rfft2(one, shape) for one in (detail, detail**2, is_known))
    energy = fft.irfft2(squares * known, shape)  # of the pixels whose opposites are known
    match = fft.irfft2(values**2, shape) / np.maximum(energy, energy.max() / 2)
    return np.divide(vertex(match, *np.unravel_index(match.argmax(), match.shape)), 2).astype(float)


def _roundest(detail: Floats, is_known: NDArray[np.bool_], center: Floats, fwhm: float) -> Floats:
    """Search near `center` for the point whose radial profile explains the most."""
    y, x = np.mgrid[: len(detail), : detail.shape[1]]
    is_used = is_known & (np.hypot(y - center[0], x - center[1]) < _HALO * fwhm)
    y, x, values = y[is_used], x[is_used], detail[is_used]

    def explained(row: float, column: float) -> float:
        # Each pixel is shared between two rings, so that the sum changes smoothly.
        outer, rings = np.modf(np.sqrt((y - row) ** 2 + (x - column) ** 2) * (4 / fwhm))
        both, shares = np.concatenate([rings, rings + 1]).astype(np.intp), np.r_[1 - outer, outer]
        sums = np.bincount(both, shares * np.tile(values, 2))
        return float(np.sum(sums**2 / (np.bincount(both, shares) + 1e-9)))

    for step, count in ((fwhm / 4, 3), (fwhm / 12, 1)):
        offsets = step * np.arange(-count, count + 1)
        found = np.array(
            [
                [explained(row, column) for column in center[1] + offsets]
                for row in center[0] + offsets
            ]
        )
        best = vertex(found, *np.unravel_index(found.argmax(), found.shape))
        center = center + step * (np.array(best) - count)
    return center


def vertex(image: Floats, row: np.intp | int, column: np.intp | int) -> tuple[float, float]:
    """The top of a peak, between pixels, from a parabola along each axis."""

    def top(line: Floats, at: int) -> float:
        if not 0 < at < len(line) - 1:
            return float(at)
        before, peak, after = line[at - 1 : at + 2]
        curvature = 2 * peak - before - after
        return at + float((after - before) / (2 * curvature)) if curvature > 0 else float(at)

    return top(image[:, column], int(row)), top(image[row], int(column))


def checked_center(center: object, shape: tuple[int, int]) -> tuple[float, float]:
    try:
        row, column = np.asarray(center, float).tolist()
        if 0 <= row <= shape[0] - 1 and 0 <= column <= shape[1] - 1:
            return row, column
    except TypeError, ValueError:
        pass
    raise InputError(
        f"The centre is {center!r}; give the star's row and column, counted from 0, within the "
        f"{shape[0]} x {shape[1]} frame."
    )
