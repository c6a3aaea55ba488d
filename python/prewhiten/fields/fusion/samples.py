"""Patches from all over the scene, from which its parameters are estimated.

They depend on the images alone, so that memory and threads do not change the model.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

from prewhiten.arrays import Floats
from prewhiten.errors import InputError
from prewhiten.fields.fusion.aliases import fold
from prewhiten.fields.fusion.blur import Blur, Spectrum
from prewhiten.fields.fusion.model import Sampling
from prewhiten.fields.fusion.windows import coarse_start, phase_of, read_window
from prewhiten.io.raster import Raster

__all__ = ["Samples", "take_samples"]

_MOST_VALUES = 2**19  # of either image
_FEWEST_PATCHES = 4
_WILD = 3  # times the range of nearly all values


@dataclass(frozen=True, eq=False)
class Samples:
    sampling: Sampling
    coarse: Floats  # (bands, patches, rows, columns), less `means`
    fine: Floats  # (patches, fine rows, fine columns), less `fine_mean`
    spectrum: Spectrum  # of `fine` over `fine_spread`, in single precision
    fine_spread: float
    usable: NDArray[np.bool_]  # (patches, rows, columns): away from gaps, edges and margins
    means: Floats
    fine_mean: float

    @property
    def shape(self) -> tuple[int, int]:
        return self.usable.shape[1], self.usable.shape[2]

    @property
    def fine_shape(self) -> tuple[int, int]:
        return self.fine.shape[1], self.fine.shape[2]

    @property
    def fine_usable(self) -> NDArray[np.bool_]:
        down, across = self.sampling.ratio
        return self.usable.repeat(down, axis=1).repeat(across, axis=2)

    def response(self, blur: Blur, offset: tuple[float, float]) -> Spectrum:
        down, across = np.add(phase_of(self.sampling), offset) - self.sampling.offset
        return blur.response(self.fine_shape, self.sampling.ratio, (down, across))

    def degraded(self, blur: Blur, offset: tuple[float, float]) -> Floats:
        """H z: the fine image as the coarse sensor would see it."""
        blurred = self.spectrum * self.response(blur, offset).astype(self.spectrum.dtype)
        seen = fft.irfft2(fold(blurred, self.shape, self.sampling.ratio), self.shape)
        return np.asarray(seen.astype(float) * self.fine_spread)


def take_samples(coarse: Raster, fine: Raster, sampling: Sampling, margin: int) -> Samples:
    """Each patch has `margin` coarse pixels around it, into which a blur may reach."""
    ratio, first = sampling.ratio, coarse_start(sampling, (0, 0))
    spans = [
        range(max(0, -start), min(size - start, math.ceil(fine_size / step)))
        for start, size, fine_size, step in zip(
            first, coarse.shape[1:], fine.shape[1:], ratio, strict=True
        )
    ]
    longest = max(6 * margin, 128 // max(ratio))
    counts = [max(1, math.ceil(len(span) / longest)) for span in spans]
    sides = [math.ceil(len(span) / count) for span, count in zip(spans, counts, strict=True)]
    rows, columns = (fft.next_fast_len(side + 2 * margin, real=True) for side in sides)
    each = rows * columns * max(math.prod(ratio), coarse.shape[0])
    wanted = max(_FEWEST_PATCHES, _MOST_VALUES // each)
    core = np.zeros((rows, columns), bool)
    core[margin : margin + sides[0], margin : margin + sides[1]] = True

    patches = []
    for place in _spread_out(counts, wanted):
        top, left = (spans[axis].start + place[axis] * sides[axis] - margin for axis in (0, 1))
        low = read_window(coarse, coarse_start(sampling, (top, left)), (rows, columns), float)
        if low.is_empty:
            continue
        high = read_window(
            fine, (top * ratio[0], left * ratio[1]), (rows * ratio[0], columns * ratio[1]), float
        )
        if high.is_empty:
            continue
        covered = high.known().reshape(rows, ratio[0], columns, ratio[1]).mean(axis=(1, 3))
        known = low.known() & (covered >= 0.5)
        if (known & core).any():
            whole = known & (covered == 1)
            patches.append(
                (low.completed(low.values), high.completed(high.values)[0], known, whole)
            )
        if len(patches) == wanted:
            break
    if not patches:
        raise InputError(
            f"{coarse.name} and {fine.name} have no data in the same place; check their nodata "
            "values, and that they show the same ground."
        )
    lows, highs, known, whole = (np.stack(part) for part in zip(*patches, strict=True))
    patches.clear()
    for image in (*lows.swapaxes(0, 1), highs):
        wild = _tame(image).reshape(len(whole), rows, -1, columns, image.shape[2] // columns)
        whole &= ~wild.any(axis=(2, 4))
    usable = _well_inside(whole, core, 20 * (coarse.shape[0] + 1))
    usable = known & core if usable is None else usable
    lows = np.ascontiguousarray(lows.swapaxes(0, 1))
    means = lows[:, usable].mean(axis=1)
    blocks = highs.reshape(-1, rows, ratio[0], columns, ratio[1]).mean(axis=(2, 4))
    fine_mean = float(blocks[usable].mean())
    lows -= means[:, None, None, None]
    highs -= fine_mean
    spread = float(highs.std())
    spectrum = fft.rfft2((highs / (spread or 1)).astype(np.float32))
    return Samples(sampling, lows, highs, spectrum, spread, usable, means, fine_mean)


def _tame(image: Floats) -> NDArray[np.bool_]:
    """Replace values far beyond all the rest, of which one would decide the model. Say where."""
    low, middle, high = np.percentile(image[:, ::2, ::2], [0.5, 50, 99.5])
    wild: NDArray[np.bool_] = np.abs(image - middle) > (_WILD * (high - low) or np.inf)
    image[wild] = middle
    return wild


def _spread_out(counts: list[int], wanted: int) -> Iterator[tuple[int, int]]:
    """Every place once, as a sparse lattice and then its shifts: few rows of a file at first."""
    down = max(1, round(counts[0] / max(math.sqrt(wanted), wanted / counts[1])))
    across = max(1, math.ceil(counts[1] * math.ceil(counts[0] / down) / wanted))
    for row, column in product(range(down), range(across)):
        yield from product(
            range((row + down // 2) % down, counts[0], down),
            range((column + across // 2) % across, counts[1], across),
        )


def _well_inside(
    known: NDArray[np.bool_], core: NDArray[np.bool_], enough: int
) -> NDArray[np.bool_] | None:
    """Pixels as far from filled ones as leaves enough of them."""
    for distance in (3, 2, 1):
        inside = core & ndimage.minimum_filter(known, 2 * distance + 1, axes=(1, 2))
        if np.count_nonzero(inside) >= enough:
            return np.asarray(inside)
    return None
