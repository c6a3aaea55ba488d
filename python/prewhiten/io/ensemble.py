"""Ensembles of cases, as views of stored values."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import NDArray

from prewhiten import native
from prewhiten.arrays import Floats, Indices, cases_text, shape_text
from prewhiten.errors import InputError
from prewhiten.io.region import Region
from prewhiten.io.stored import Stored, first_place
from prewhiten.progress import track

__all__ = ["Ensemble", "group_frames"]

_CHUNK_VALUES = 1 << 18  # read at a time by the methods that work in NumPy


def group_frames(stored: Stored, frames: int | None) -> Stored:
    """Regroup consecutive images into sequences of `frames`."""
    if frames is None:
        return stored
    shape = stored.values.shape
    if len(shape) == 4 and shape[1] == frames:
        return stored
    if len(shape) != 3 or not isinstance(frames, Integral) or frames < 1 or shape[0] % frames:
        raise InputError(
            f"{stored.name} is {shape_text(shape)}, which cannot be regrouped into sequences of "
            f"{frames!r} frames. That needs a stack of images whose number it divides."
        )
    return replace(stored, values=stored.values.reshape(-1, frames, *shape[1:]))


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Cases of one shape. Selecting cases or a region copies no pixels.

    `chosen` numbers the cases along the leading axes of the stored values. It has one axis, or two
    for PSF sequences by objects.
    """

    stored: Stored
    chosen: Indices
    is_sequence: bool  # whether a case has a frame axis
    region: Region | None = None

    @classmethod
    def of(cls, stored: Stored, case_axes: int) -> Self:
        """Take the last `case_axes` (2 or 3) axes as a case, and the others as counting cases."""
        leading = stored.values.shape[:-case_axes] or (1,)
        return cls(stored, np.arange(math.prod(leading)).reshape(leading), case_axes == 3)

    @cached_property
    def _view(self) -> NDArray[Any]:
        """The stored values as (..., frames, rows, columns), cut to the region."""
        view = self.stored.values if self.is_sequence else self.stored.values[..., None, :, :]
        view = view if view.ndim > 3 else view[None]
        return view[..., *self.region.slices] if self.region else view

    @cached_property
    def cases(self) -> native.Cases:
        """All the cases in one list, for the kernels."""
        return native.Cases(self._view, self.chosen.ravel(), self.stored.scale, self.stored.offset)

    @property
    def name(self) -> str:
        return self.stored.name

    @property
    def frames(self) -> int:
        return int(self._view.shape[-3])

    @property
    def image_shape(self) -> tuple[int, int]:
        return self._view.shape[-2], self._view.shape[-1]

    @property
    def case_shape(self) -> tuple[int, ...]:
        return (self.frames, *self.image_shape) if self.is_sequence else self.image_shape

    @property
    def objects(self) -> int:
        return self.chosen.shape[1] if self.chosen.ndim > 1 else 1

    def __len__(self) -> int:
        return len(self.chosen)

    def __getitem__(self, index: Any) -> Self:
        return replace(self, chosen=self.chosen[index])

    def __str__(self) -> str:
        return cases_text(self.chosen.shape, self.case_shape)

    @property
    def summary(self) -> dict[str, Any]:
        """The name, and the shape before any region is cut out, as JSON values."""
        whole = replace(self, region=None).case_shape
        return {"name": self.name, "cases": list(self.chosen.shape), "case_shape": list(whole)}

    def within(self, region: Region | None) -> Self:
        return replace(self, region=region) if region else self

    def read(self, cases: slice, frames: slice = slice(None)) -> Floats:
        """Copy some cases, as (cases, frames, rows, columns)."""
        places = np.unravel_index(self.chosen.ravel()[cases], self._view.shape[:-3])
        index: tuple[Any, ...] = (*places, frames)
        return self.stored.physical(self._view[index])

    def scores(self, engine: native.Engine, templates: Floats) -> Floats:
        """Each flat template's score for each case, as (templates, cases)."""
        scores = native.score(engine, self.cases, templates)
        self.require_finite(scores)
        return scores

    def _chunks(self) -> list[slice]:
        step = max(1, _CHUNK_VALUES // math.prod(self.case_shape))
        return [slice(first, first + step) for first in range(0, self.chosen.size, step)]

    @cached_property
    def long_exposures(self) -> "Ensemble":
        """Each case summed over its frames."""
        if not self.is_sequence:
            return self
        sums = np.empty((self.chosen.size, *self.image_shape))
        with np.errstate(invalid="ignore", over="ignore"):
            for chunk in track(self._chunks(), "Summing frames"):
                self.read(chunk).sum(axis=1, out=sums[chunk])
        self.require_finite(sums)
        sums = sums.reshape(*self.chosen.shape, *self.image_shape)
        return Ensemble.of(Stored(f"{self.name}, summed over frames,", sums), case_axes=2)

    def pixel_text(self, pixel: int) -> str:
        """Say where a case's pixel number `pixel` is in the stored images."""
        frame, row, column = np.unravel_index(pixel, self._view.shape[-3:])
        if self.region:
            row, column = row + self.region.rows.start, column + self.region.columns.start
        return f"frame {frame}, " * self.is_sequence + f"row {row}, column {column}"

    def _stored_index(self, case: int) -> tuple[int, ...]:
        return tuple(map(int, np.unravel_index(self.chosen.flat[case], self._view.shape[:-3])))

    def file_of(self, case: int) -> str | None:
        """The file that holds case number `case`, if each has its own."""
        files = self.stored.files
        return files[self._stored_index(case)[0]] if len(files) == len(self._view) else None

    def case_text(self, case: int) -> str:
        """Say which stored case this ensemble's case number `case` is."""
        (first, *others), file = self._stored_index(case), self.file_of(case)
        text = f"case {first}" + (f" ({file})" if file else "")
        return text + "".join(f", object {other}" for other in others)

    def refuse_first(self, is_bad: Callable[[Floats], NDArray[np.bool_]], advice: str) -> None:
        """Raise InputError at the first value that `is_bad`, if there is one."""
        for chunk in self._chunks():
            values = self.read(chunk).reshape(-1, math.prod(self.case_shape))
            if (bad := is_bad(values)).any():
                case, pixel = first_place(bad)
                raise InputError(
                    f"{self.name} has the value {values[case, pixel]:g} in "
                    f"{self.case_text(chunk.start + case)}, {self.pixel_text(pixel)}. {advice}"
                )

    def require_finite(self, sums: Floats) -> None:
        """Check `sums` that were made from all the values. Searching is left until one fails."""
        if not np.isfinite(sums).all():
            self._refuse_non_finite()

    def _refuse_non_finite(self) -> NoReturn:
        advice = "Replace such undefined or masked values, or choose a region without them."
        self.refuse_first(lambda values: ~np.isfinite(values), advice)
        raise InputError(f"{self.name} has values so large that their sums overflow; rescale it.")
