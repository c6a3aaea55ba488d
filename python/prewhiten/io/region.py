"""A rectangular region of interest."""

import re
from dataclasses import dataclass
from typing import Self

from prewhiten.arrays import shape_text
from prewhiten.errors import InputError

__all__ = ["Region", "RegionLike"]

RegionLike = str | tuple[slice, slice]

_BOUND = r"\s*(-?[0-9]{1,18})?\s*"
_TEXT = re.compile(f"{_BOUND}:{_BOUND},{_BOUND}:{_BOUND}")


@dataclass(frozen=True)
class Region:
    """Rows and columns of an image, as half-open ranges."""

    rows: range
    columns: range
    image_shape: tuple[int, int]

    @classmethod
    def parse(cls, roi: RegionLike, image_shape: tuple[int, int]) -> Self:
        """Read ``"R0:R1,C0:C1"`` or a pair of slices. A region past the edge is an error."""
        if isinstance(roi, tuple) and all(isinstance(s, slice) and s.step is None for s in roi):
            bounds = [("" if b is None else b for b in (s.start, s.stop)) for s in roi]
            roi = ",".join(f"{start}:{stop}" for start, stop in bounds)
        if not (match := isinstance(roi, str) and _TEXT.fullmatch(roi)):
            raise InputError(f"The region {roi!r} is not R0:R1,C0:C1; write it like 10:42,16:48.")
        ranges = []
        for size, texts in zip(image_shape, (match.group(1, 2), match.group(3, 4)), strict=True):
            start, stop = (None if text is None else int(text) for text in texts)
            chosen = range(size)[start:stop]
            if not chosen or any(abs(bound or 0) > size for bound in (start, stop)):
                raise InputError(
                    f"The region {roi} is empty or reaches outside the {shape_text(image_shape)} "
                    "image. Give rows, then columns, counted from 0, with the ends left out."
                )
            ranges.append(chosen)
        return cls(ranges[0], ranges[1], image_shape)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.columns)

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.rows.start, self.rows.stop), slice(self.columns.start, self.columns.stop)

    def __str__(self) -> str:
        return f"{self.rows.start}:{self.rows.stop},{self.columns.start}:{self.columns.stop}"
