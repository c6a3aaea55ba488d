"""Where a point of the sky lies in each frame."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from prewhiten import native
from prewhiten.arrays import Floats

__all__ = ["Sky"]


@dataclass(frozen=True, eq=False)
class Sky:
    """Turning frame j anticlockwise by its angle, with the origin at lower left, aligns the sky."""

    shape: tuple[int, int]
    center: tuple[float, float]
    radians: Floats

    @cached_property
    def radius(self) -> Floats:
        """Each pixel's distance from the star."""
        rows, columns = (np.arange(n) - at for n, at in zip(self.shape, self.center, strict=True))
        return np.asarray(np.hypot(rows[:, None], columns))

    @property
    def turns(self) -> bool:
        return bool(self.radians.any())

    def places(self, row: float, column: float, frames: slice = slice(None)) -> Floats:
        """The (row, column) in each frame of that pixel of the aligned sky."""
        offset = complex(column - self.center[1], row - self.center[0])
        turned = offset * np.exp(-1j * self.radians[frames])
        return np.asarray(np.stack([turned.imag, turned.real], axis=1) + self.center)

    def add_aligned(
        self, engine: native.Engine, images: NDArray[np.floating], frames: slice, total: Floats
    ) -> None:
        """Add those frames' images to `total`, aligned. One image may stand for them all."""
        radians = self.radians[frames]
        if self.turns:
            native.add_turned(
                engine, np.ascontiguousarray(images, np.float32), radians, self.center, total
            )
        else:
            total += images.sum(axis=0, dtype=float) if images.ndim == 3 else len(radians) * images

    def mean_aligned(self, engine: native.Engine, image: Floats) -> Floats:
        """The mean of a fixed image along each sky pixel's path."""
        total, unit = np.zeros(self.shape), float(np.abs(image).max()) or 1.0
        self.add_aligned(engine, image / unit, slice(None), total)
        return total * (unit / len(self.radians))

    def sharpening(self, fy: Floats, fx: Floats) -> Floats:
        """The filter that undoes the mean blur of aligning, which interpolates linearly."""
        return np.asarray((np.sinc(fy) * np.sinc(fx)) ** (-2 if self.turns else 0))
