"""Sums over a window that slides across an image. Nothing lies beyond the edge."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

from prewhiten.arrays import Floats

__all__ = ["Mask", "box_maximum", "box_sum", "correlate", "everywhere_within", "textured"]

Mask = NDArray[np.bool_]


def box_sum(image: NDArray[Any], size: int | tuple[int, int]) -> Floats:
    """By running sums, whose cost does not depend on `size`. An even side reaches further back."""
    rows, columns = (size, size) if isinstance(size, int) else size
    sums: Floats = ndimage.uniform_filter(image, (rows, columns), output=float, mode="constant")
    sums *= rows * columns
    return sums


def box_maximum[Value: np.number | np.bool_](image: NDArray[Value], side: int) -> NDArray[Value]:
    """For small odd sides, several times as fast as SciPy's filter. Of a mask, it is a dilation."""
    for _ in range(2):
        grown = image.copy(order="K")
        for shift in range(1, side // 2 + 1):
            np.maximum(grown[shift:], image[:-shift], out=grown[shift:])
            np.maximum(grown[:-shift], image[shift:], out=grown[:-shift])
        image = grown.T
    return image


def everywhere_within(mask: Mask, side: int) -> Mask:
    """Whether the square about each pixel lies inside the image and is all true."""
    return ~box_maximum(np.pad(~mask, 1, constant_values=True), side)[1:-1, 1:-1]


def correlate[Value: np.generic](
    channels: NDArray[Value], *filters: Floats
) -> list[NDArray[Value]]:
    """Each filter's output, summed over channels. All are channels x n x n, with n odd."""
    _, rows, columns = channels.shape
    longest = max(one.shape[-1] for one in filters)
    size = [fft.next_fast_len(n + longest, real=True) for n in (rows, columns)]
    spectra, outputs = fft.rfft2(channels, size), []
    for one in filters:
        turned = one[:, ::-1, ::-1].astype(channels.dtype)
        response = fft.fft(fft.rfft(turned, size[1]), size[0], axis=1)
        response *= spectra
        full, reach = fft.irfft2(response.sum(axis=0), size), one.shape[-1] // 2
        outputs.append(full[reach : reach + rows, reach : reach + columns])
    return outputs


def textured(channels: Floats, side: int) -> Mask:
    """Whether the square about each pixel holds more than one value, unlike fill or saturation."""
    changes = np.zeros(channels.shape[1:], bool)
    for one in channels:  # unlike !=, these comparisons are false for NaN
        changes[1:] |= (one[1:] > one[:-1]) | (one[1:] < one[:-1])
        changes[:, 1:] |= (one[:, 1:] > one[:, :-1]) | (one[:, 1:] < one[:, :-1])
    return box_maximum(changes, side)
