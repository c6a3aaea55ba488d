"""The blurred discs that a spot may be, as Fourier transforms, and where each may lie.

They are in single precision, which more than halves the time of a search.
"""

import math
from collections.abc import Iterator
from itertools import batched
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from prewhiten.arrays import Floats, Indices

__all__ = ["Discs", "Singles", "disc_batches"]

Singles = NDArray[np.float32]

_OFF_CENTRE = 0.1  # the prior chance that a spot may be anywhere
_LEAST_DIAMETER = 2.0
_BLURS = (0.3, 0.9, 1.7, 3.0)  # standard deviations in pixels, from the pixel's own upwards
_WIDE = 32  # pixels; wider discs come in fewer sizes, and with only the least and the most blur
_BATCH_VALUES = 1 << 15  # so that small images do not wait on Python, nor large ones on memory
_FAINTEST = -20.0  # an exponent; lower ones would lead to subnormal numbers, which are slow


class Discs(NamedTuple):
    """Some discs, along the first axis. Each pair holds a factor for rows and one for columns."""

    widths: Floats
    scales: Indices  # one number for each octave of diameters at each blur
    transforms: Singles  # about the disc's centre, and so real: (discs, rows, columns // 2 + 1)
    fits: tuple[Singles, Singles]  # 1 where it does not cross the edge, round which it would wrap
    near: tuple[Singles, Singles]  # the prior chance of each place, for a spot in the middle
    anywhere: Singles  # and for one that is not

    @classmethod
    def of(cls, shape: tuple[int, int], kinds: Floats) -> Self:
        """From rows of (diameter, blur, scale)."""
        diameters, blurs, scales = kinds.T
        widths = np.hypot(diameters, 2 * blurs)
        fits, near = [], []
        for size in shape:
            offsets = np.arange(size) - (size - 1) // 2
            fits.append(np.abs(offsets) <= np.maximum(size - widths[:, None], 1) / 2)
            exponents = -((offsets / np.maximum(0.75, widths[:, None] / 12)) ** 2) / 2
            chances = np.exp(np.maximum(exponents, _FAINTEST))
            near.append(chances * math.sqrt(1 - _OFF_CENTRE) / chances.sum(axis=1, keepdims=True))
        anywhere = _OFF_CENTRE / (fits[0].sum(axis=1) * fits[1].sum(axis=1))
        return cls(
            widths,
            scales.astype(np.intp),
            _transforms(shape, diameters[:, None, None], blurs[:, None, None]),
            (fits[0].astype(np.float32)[:, :, None], fits[1].astype(np.float32)[:, None]),
            (near[0].astype(np.float32)[:, :, None], near[1].astype(np.float32)[:, None]),
            anywhere.astype(np.float32)[:, None, None],
        )

    @property
    def prior(self) -> Singles:
        """(discs, rows, columns)"""
        return self.near[0] * self.near[1] + self.anywhere

    def energies(self, weights: Singles) -> Singles:
        """Σ weights c², for the cosine transform c of each disc in the middle of the region.

        There it is symmetric, so c vanishes at odd indices and is its Fourier transform at even
        ones. `weights` is (sets, rows, columns), and the result is (discs, sets).
        """
        even = weights[:, ::2, ::2] * (4 / weights[0].size)
        even[:, 0] /= 2
        even[:, :, 0] /= 2
        squares = self.transforms[:, : even.shape[1], : even.shape[2]] ** 2
        sums: Singles = squares.reshape(len(squares), -1) @ even.reshape(len(even), -1).T
        return sums


def disc_batches(shape: tuple[int, int]) -> list[Discs]:
    """Every disc that suits a region of this shape."""
    size = max(1, _BATCH_VALUES // math.prod(shape))
    return [Discs.of(shape, np.array(one)) for one in batched(_kinds(shape), size, strict=False)]


def _kinds(shape: tuple[int, int]) -> Iterator[tuple[float, float, int]]:
    widest, scale = max(_LEAST_DIAMETER, 0.6 * min(shape)), -1
    for blur in _BLURS:
        least, steps = max(_LEAST_DIAMETER, 2 * blur), 4 if blur < 0.5 else 2  # in an octave
        for step in range(math.floor(steps * math.log2(widest / least)) + 1):
            diameter = least * 2 ** (step / steps)
            if diameter <= _WIDE or not (blur in _BLURS[1:-1] or step % 2):
                scale += step % steps == 0
                yield diameter, blur, scale


def _transforms(shape: tuple[int, int], diameters: Floats, blurs: Floats) -> Singles:
    from scipy.special import j1

    fy, fx = (np.fft.rfftfreq(size) for size in shape)
    f = np.maximum(np.hypot(fy[:, None], fx), 1e-9)
    blurring = np.exp(np.maximum(-2 * (math.pi * blurs * f) ** 2, _FAINTEST))
    quadrant: Singles = (blurring * j1(math.pi * diameters * f) / f).astype(np.float32)
    # A disc that is centred between two pixels has nothing at the Nyquist frequency.
    quadrant[:, (shape[0] + 1) // 2 :] = quadrant[:, :, (shape[1] + 1) // 2 :] = 0
    rows = np.arange(shape[0])
    return quadrant.take(np.minimum(rows, shape[0] - rows), axis=1)
