"""Finding the star by the symmetry of its halo, since its core may be saturated or masked."""

import numpy as np
from scipy import fft, ndimage

from prewhiten.arrays import Floats
from prewhiten.errors import InputError

__all__ = ["checked_center", "measure_center", "vertex"]


def measure_center(image: Floats, fwhm: float) -> tuple[float, float]:
    """The point about which a half turn changes the image least. It may hold NaN.

    An image convolved with itself peaks at twice that point.
    """
    is_known = np.isfinite(image)
    # The square root keeps one bright speckle or companion from outvoting the halo.
    light = np.sqrt(np.maximum(np.where(is_known, image - np.median(image[is_known]), 0), 0))
    if not is_known.all():
        filled, weight = (ndimage.gaussian_filter(one, fwhm / 2) for one in (light, 1.0 * is_known))
        light = np.where(is_known, light, filled / np.maximum(weight, 0.05))
    # The outer halo is cut off by the frame, which need not be centred on it.
    detail = ndimage.gaussian_filter(light, fwhm / 4) - ndimage.gaussian_filter(light, 2 * fwhm)
    if not detail.any():
        return (image.shape[0] - 1) / 2, (image.shape[1] - 1) / 2
    shape = [fft.next_fast_len(2 * size, real=True) for size in image.shape]
    match = fft.irfft2(fft.rfft2(detail, shape) ** 2, shape)
    row, column = vertex(match, *np.unravel_index(match.argmax(), match.shape))
    return row / 2, column / 2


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
    except (TypeError, ValueError):
        pass
    raise InputError(
        f"The centre is {center!r}; give the star's row and column, counted from 0, within the "
        f"{shape[0]} x {shape[1]} frame."
    )
