"""Ensembles of cases, as views of stored values."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import NDArray

from prewhiten.arrays import Floats, Indices, cases_text, shape_text
from prewhiten.errors import InputError
from prewhiten.io.lazy import FileArray
from prewhiten.io.region import Region
from prewhiten.io.slab import Slab
from prewhiten.io.stored import Stored, first_place
from prewhiten.native import Engine

__all__ = ["Ensemble", "group_frames", "summary"]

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
    return replace(stored, values=stored.values.reshape((shape[0] // frames, frames, *shape[1:])))


def summary(name: str, counts: tuple[int, ...], case_shape: tuple[int, ...]) -> dict[str, Any]:
    return {"name": name, "cases": list(counts), "case_shape": list(case_shape)}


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
    frames: int = field(init=False)
    image_shape: tuple[int, int] = field(init=False)
    case_shape: tuple[int, ...] = field(init=False)
    pixels: int = field(init=False)  # in a case

    def __post_init__(self) -> None:
        shape = self.stored.values.shape
        frames = shape[-3] if self.is_sequence else 1
        rows, columns = image = self.region.shape if self.region else shape[-2:]
        case = (frames, rows, columns) if self.is_sequence else image
        vars(self).update(
            frames=frames, image_shape=image, case_shape=case, pixels=frames * rows * columns
        )

    @classmethod
    def of(cls, stored: Stored, case_axes: int) -> Self:
        """Take the last `case_axes` (2 or 3) axes as a case, and the others as counting cases."""
        leading = stored.values.shape[:-case_axes] or (1,)
        return cls(stored, np.arange(math.prod(leading)).reshape(leading), case_axes == 3)

    @property
    def _leading(self) -> tuple[int, ...]:
        return self.stored.values.shape[: -2 - self.is_sequence] or (1,)

    @property
    def _stored_case(self) -> tuple[int, ...]:
        """(frames, rows, columns), before any region is cut out."""
        return self.frames, *self.stored.values.shape[-2:]

    @property
    def _view(self) -> NDArray[Any]:
        """Resident values as (..., frames, rows, columns), cut to the region."""
        view = self.stored.array() if self.is_sequence else self.stored.array()[..., None, :, :]
        view = view if view.ndim > 3 else view[None]
        return view[..., *self.region.slices] if self.region else view

    @property
    def name(self) -> str:
        return self.stored.name

    @property
    def value_bytes(self) -> int:
        return self.stored.values.dtype.itemsize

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
        whole = self.stored.values.shape[-2 - self.is_sequence :]
        return summary(self.name, self.chosen.shape, whole)

    def within(self, region: Region | None) -> Self:
        return replace(self, region=region) if region else self

    def flattened(self) -> Self:
        """The same cases in one list, without an axis for objects."""
        return self if self.chosen.ndim == 1 else replace(self, chosen=self.chosen.ravel())

    def frames_as_cases(self) -> Self:
        """Every frame of every case, in one list."""
        frames = self.chosen.reshape(-1, 1) * self.frames + np.arange(self.frames)
        return replace(self, chosen=frames.ravel(), is_sequence=False)

    def resident(self) -> Self:
        return self if self.stored.is_resident else replace(self, stored=self.stored.resident())

    def slab(self, pixels: slice = slice(None), engine: Engine | None = None) -> Slab:
        """A run of the pixels of every case: a view if it can be, and otherwise a copy.

        With an `engine`, one file is read on its threads.
        """
        first, end, _ = pixels.indices(self.pixels)
        chosen, scaling = self.chosen.ravel(), (self.stored.scale, self.stored.offset)
        if self.stored.is_resident and end - first == self.pixels:
            return Slab(self._view, chosen, *scaling)
        if self.stored.is_resident and self._view.flags.c_contiguous:
            return Slab(self._view.reshape(-1, 1, 1, self.pixels)[..., pixels], chosen, *scaling)

        values = np.empty((len(chosen), end - first), self.stored.values.dtype)
        if engine and isinstance(self.stored.values, FileArray) and not self.region:
            self.stored.values.read_rows(engine, values, chosen * self.pixels + first)
        else:
            for case, run in enumerate(values):
                self.read_into(run, case, first)
        shape = (self.frames, *self.image_shape) if end - first == self.pixels else (1, 1, -1)
        return Slab(values.reshape(len(chosen), *shape), np.arange(len(chosen)), *scaling)

    def read_into(self, run: NDArray[Any], case: int, first: int) -> None:
        """Fill `run` with one case's stored values, from its pixel number `first` on."""
        if not (self.region or self.stored.is_resident):
            self.stored.read_into(run, int(self.chosen.flat[case]) * self.pixels + first)
            return
        rows, columns = self.image_shape
        most = max(1, _CHUNK_VALUES // 8 // self._stored_case[2]) * columns  # lines are read whole
        while run.size:
            frame, start = divmod(first, rows * columns)
            count = min(run.size, rows * columns - start, most)
            lines = self._lines(
                case, frame, range(start // columns, -(-(start + count) // columns))
            )
            run[:count] = lines.reshape(-1)[start % columns :][:count]
            run, first = run[count:], first + count

    def _lines(self, case: int, frame: int, rows: range) -> NDArray[Any]:
        """Some rows of one frame, within the region."""
        if self.stored.is_resident:
            index: tuple[Any, ...] = (
                *self._stored_index(case),
                frame,
                slice(rows.start, rows.stop),
            )
            return np.asarray(self._view[index])
        assert self.region is not None
        frames, height, width = self._stored_case
        top = (int(self.chosen.flat[case]) * frames + frame) * height + self.region.rows.start
        lines = np.empty((len(rows), width), self.stored.values.dtype)
        self.stored.read_into(lines.reshape(-1), (top + rows.start) * width)
        return lines[:, self.region.slices[1]]

    def read(self, cases: slice) -> Floats:
        """Copy some cases, as (cases, frames, rows, columns)."""
        return self.flattened()[cases].slab().floats().reshape(-1, self.frames, *self.image_shape)

    def chunks(self) -> list[slice]:
        """Runs of cases that are small enough to read at once."""
        step = max(1, _CHUNK_VALUES // self.pixels)
        return [slice(first, first + step) for first in range(0, self.chosen.size, step)]

    def pixel_text(self, pixel: int) -> str:
        """Say where a case's pixel number `pixel` is in the stored images."""
        frame, row, column = np.unravel_index(pixel, (self.frames, *self.image_shape))
        if self.region:
            row, column = row + self.region.rows.start, column + self.region.columns.start
        return f"frame {frame}, " * self.is_sequence + f"row {row}, column {column}"

    def _stored_index(self, case: int) -> tuple[int, ...]:
        return tuple(map(int, np.unravel_index(self.chosen.flat[case], self._leading)))

    def file_of(self, case: int) -> str | None:
        """The file that holds case number `case`, if each has its own."""
        files = self.stored.files
        return files[self._stored_index(case)[0]] if len(files) == self._leading[0] else None

    def case_text(self, case: int) -> str:
        """Say which stored case this ensemble's case number `case` is."""
        (first, *others), file = self._stored_index(case), self.file_of(case)
        text = f"case {first}" + (f" ({file})" if file else "")
        return text + "".join(f", object {other}" for other in others)

    def refuse_first(self, is_bad: Callable[[Floats], NDArray[np.bool_]], advice: str) -> None:
        """Raise InputError at the first value that `is_bad`, if there is one."""
        for chunk in self.chunks():
            values = self.read(chunk).reshape(-1, self.pixels)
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
