"""The passes over the training cases, slab by slab, wherever the team runs them."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from prewhiten import native
from prewhiten.arrays import Floats
from prewhiten.io.ensemble import Ensemble
from prewhiten.io.slab import Slab
from prewhiten.parallel import Job, Loader, Part, Task, Team
from prewhiten.parallel.slabs import is_in_place, pixel_runs, slab_part

__all__ = ["MANY_CASES", "Factor", "Gram", "Vectors", "is_wide", "object_means", "whitened_columns"]

MANY_CASES = 192  # with fewer, no other matrix saves time over the exact BᵀB
_CACHED_ROWS = 32


def is_wide(columns: int, pixels: int) -> bool:
    """Whether BBᵀ is quicker to solve with than BᵀB."""
    return columns > pixels and columns >= MANY_CASES


class Gram(NamedTuple):
    lower: Floats  # the lower triangle of BᵀB, or of BBᵀ, with zeros above it
    projection: Floats | None  # Bᵀ(whitener * s); None with BBᵀ
    coarse: bool
    rounding: float  # about the error of `lower`, as a fraction of its diagonal

    @property
    def is_of_cases(self) -> bool:
        return self.projection is not None


class Vectors(NamedTuple):
    """The factor's values for each pixel, or for a run of them."""

    means: Floats  # (terms, pixels)
    whitener: Floats

    def of(self, pixels: slice) -> Vectors:
        return Vectors(self.means[:, pixels], self.whitener[pixels])

    def set(self, pixels: slice, found: Vectors) -> None:
        self.means[:, pixels], self.whitener[pixels] = found

    def factor(self, slabs: Sequence[Slab]) -> native.Factor:
        return native.Factor([slab.cases for slab in slabs], *self)


class Factor:
    """The n x L matrix B with a column ``whitener * (case - mean)`` for each case of each term.

    Each slab goes to one rank in the first pass, and stays there for the others. `passing` cases
    are read beside it in the Gram pass, and so must fit in memory with it.
    """

    def __init__(
        self,
        team: Team,
        terms: Sequence[Ensemble],
        *,
        passing: Ensemble | None = None,
        kept: bool = True,
    ) -> None:
        self.team, self.terms, self._passing = team, terms, passing
        self.counts = [term.chosen.size for term in terms]
        self.columns, self.pixels = sum(self.counts), terms[0].pixels
        self.vectors = Vectors(np.empty((len(terms), self.pixels)), np.empty(self.pixels))
        self._kept, self._read_together = kept, [*terms, passing] if passing else terms
        self._slabs, self._whole = [], None
        if is_in_place(team, self._read_together):
            self._slabs, team.tasks = [term.slab() for term in terms], [1]
            self._whole = self.vectors.factor(self._slabs)

    @cached_property
    def _runs(self) -> list[slice]:
        return pixel_runs(self.team, self._read_together)

    @cached_property
    def _parts(self) -> list[Part]:
        return [slab_part(self.terms, run, kept=self._kept) for run in self._runs]

    @property
    def is_read_again(self) -> bool:
        """Whether each pass waits for the disk."""
        return self.team.ranks == 1 and not self.terms[0].stored.is_resident

    def moments(self, *, scatter: bool = False) -> tuple[Floats, Floats, Floats | None]:
        """Each term's mean; the last less the first; and the sum of squares about the means."""
        means, difference = np.empty_like(self.vectors.means), np.empty(self.pixels)
        squares = np.empty(self.pixels) if scatter else None

        def collect(index: int, result: Any) -> None:
            run = slice(None) if self._whole else self._runs[index]
            means[:, run], difference[run], found = result
            if squares is not None:
                squares[run] = found

        if self._whole:
            collect(0, _moments(self.team.engine, self._slabs, scatter))
        else:
            tasks = [Task([part], (scatter,)) for part in self._parts]
            self.team.run(Job("Averaging", _slab_moments, tasks, collect, pinned=True))
        for term, mean in zip(self.terms, means, strict=True):
            term.require_finite(mean)
        return means, difference, squares

    def gram(
        self,
        *,
        coarse: bool = False,
        signal: Floats | None = None,
        read_variance: Floats | None = None,
    ) -> Gram:
        """Form BᵀB, and project `signal`.

        With `read_variance`, first fill in the vectors; and fill in `signal` too, as the passing
        cases' mean less the first term's, if there are such cases.
        """
        passing = self._passing if read_variance is not None else None
        shape = (self.columns + 1, self.columns)
        if self._whole:
            total, present = np.zeros(shape), passing.slab().cases if passing else None
            vectors = coarse, signal, read_variance
            precision = _add_gram(self.team.engine, total, self._whole, present, *vectors)
            return Gram(total[:-1], total[-1], *precision)

        tasks = [
            Task(
                [part, *([slab_part([passing], run)] if passing else [])],
                (
                    self.vectors.of(run),
                    coarse,
                    *(v if v is None else v[run] for v in (signal, read_variance)),
                ),
            )
            for run, part in zip(self._runs, self._parts, strict=True)
        ]
        precisions: list[tuple[bool, float]] = []

        def collect(index: int, result: Any) -> None:
            precision, vectors, found_signal = result
            precisions.append(precision)
            if read_variance is not None:
                self.vectors.set(self._runs[index], vectors)
            if passing and signal is not None:
                signal[self._runs[index]] = found_signal

        total = self.team.run(
            Job("Gram matrix", _add_slab_gram, tasks, collect, shape, pinned=True)
        )
        return Gram(total[:-1], total[-1], *max(precisions))

    def pixel_gram(self, *, coarse: bool = False) -> Gram:
        """Form BBᵀ, which is n x n, from runs of whole cases."""
        # The kernels scale a value before they centre it, which only a power of two leaves exact.
        mantissas, exponents = np.frexp(self.vectors.whitener)
        powers = np.ldexp(1.0, exponents)
        tasks = [
            Task([slab_part([term.flattened()[run]])], (mean, powers, coarse))
            for term, count, mean in zip(self.terms, self.counts, self.vectors.means, strict=True)
            for run in self.team.cut(count, term.value_bytes * self.pixels)
        ]
        precisions: dict[int, tuple[bool, float]] = {}
        shape = (self.pixels, self.pixels)
        job = Job("Gram matrix", _add_pixel_gram, tasks, precisions.__setitem__, shape)
        lower = self.team.run(job)
        for first in range(0, self.pixels, _CACHED_ROWS):
            end = first + _CACHED_ROWS
            lower[first:end, :end] *= np.outer(mantissas[first:end], mantissas[:end])
        return Gram(lower, None, *max(precisions.values()))

    def sweep(self, weights: Floats | None, vector: Floats, projection: Floats | None) -> None:
        """Subtract ``B @ weights`` from `vector`, and then add ``B.T @ vector`` to `projection`."""
        if self._whole:
            native.project(self.team.engine, self._whole, weights, vector, projection)
            return
        tasks = [
            Task([part], (self.vectors.of(run), weights, vector[run]))
            for run, part in zip(self._runs, self._parts, strict=True)
        ]

        def collect(index: int, moved: Floats) -> None:
            vector[self._runs[index]] = moved

        shape = (0,) if projection is None else projection.shape
        total = self.team.run(Job("Projecting", _project, tasks, collect, shape, pinned=True))
        if projection is not None:
            projection += total

    def read_columns(self, pixels: slice) -> Floats:
        """Those rows of B, transposed: (L, pixels)."""
        slabs = [term.slab(pixels, self.team.engine) for term in self.terms]
        return whitened_columns(slabs, self.vectors.of(pixels))


def whitened_columns(slabs: Sequence[Slab], vectors: Vectors) -> Floats:
    parts = [slab.floats() for slab in slabs]
    for part, mean in zip(parts, vectors.means, strict=True):
        part -= mean
        part *= vectors.whitener
    return np.concatenate(parts) if parts[1:] else parts[0]


def object_means(team: Team, present: Ensemble) -> Floats:
    """Each object's mean over the PSF sequences, less the first object's: (objects, n)."""
    runs, images = pixel_runs(team, [present]), np.empty((present.objects, present.pixels))

    def collect(index: int, found: Floats) -> None:
        images[:, runs[index]] = found

    tasks = [Task([slab_part([present], run)], (present.objects,)) for run in runs]
    team.run(Job("Averaging", _average_objects, tasks, collect))
    present.require_finite(images)
    return images


def _average_objects(engine: native.Engine, _: Floats, parts: list[Loader], objects: int) -> Floats:
    (slab,) = parts[0]()
    first = native.moments(engine, slab[::objects].cases)
    images = np.empty((objects, slab.cases.pixels))
    for index, image in enumerate(images):
        image[...] = native.moments(engine, slab[index::objects].cases) - first
    return images


def _slab_moments(engine: native.Engine, _: Floats, parts: list[Loader], scatter: bool) -> Any:
    return _moments(engine, parts[0](), scatter)


def _moments(engine: native.Engine, slabs: Sequence[Slab], scatter: bool) -> Any:
    squares = [np.empty(slab.cases.pixels) if scatter else None for slab in slabs]
    means = [native.moments(engine, s.cases, out) for s, out in zip(slabs, squares, strict=True)]
    with np.errstate(over="ignore"):
        total = np.sum(squares, axis=0) if scatter else None  # type: ignore[arg-type]
    return [mean.high for mean in means], means[-1] - means[0], total


def _add_gram(
    engine: native.Engine,
    total: Floats,
    factor: native.Factor,
    present: native.Cases | None,
    coarse: bool,
    signal: Floats | None,
    read_variance: Floats | None,
) -> tuple[bool, float]:
    return native.add_gram(
        engine,
        factor,
        total[:-1],
        total[-1],
        coarse=coarse,
        read_variance=read_variance,
        signal=signal,
        present=present,
    )


def _add_slab_gram(
    engine: native.Engine,
    total: Floats,
    parts: list[Loader],
    vectors: Vectors,
    coarse: bool,
    signal: Floats | None,
    read_variance: Floats | None,
) -> Any:
    factor, present = vectors.factor(parts[0]()), parts[1]()[0].cases if parts[1:] else None
    precision = _add_gram(engine, total, factor, present, coarse, signal, read_variance)
    return precision, vectors, signal if present else None


def _add_pixel_gram(
    engine: native.Engine,
    total: Floats,
    parts: list[Loader],
    mean: Floats,
    scales: Floats,
    coarse: bool,
) -> tuple[bool, float]:
    pixels = parts[0]()[0].transposed(mean, scales)
    factor = native.Factor([pixels], np.zeros((1, pixels.pixels)), np.ones(pixels.pixels))
    return native.add_gram(engine, factor, total, np.zeros(len(total)), coarse=coarse)


def _project(
    engine: native.Engine,
    total: Floats,
    parts: list[Loader],
    vectors: Vectors,
    weights: Floats | None,
    vector: Floats,
) -> Floats:
    factor = vectors.factor(parts[0]())
    native.project(engine, factor, weights, vector, total if total.size else None)
    return vector
