"""Fusing a scene as overlapping tiles, each of which is solved as a periodic image."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prewhiten.arrays import Floats
from prewhiten.errors import InputError
from prewhiten.fields.fusion.grids import coarse_position, is_beyond
from prewhiten.fields.fusion.model import Model
from prewhiten.fields.fusion.plan import Plan
from prewhiten.fields.fusion.spectral import PeriodicSolver
from prewhiten.fields.fusion.weighted import Edges, refine
from prewhiten.fields.fusion.windows import Window, coarse_start, phase_of, read_window
from prewhiten.io.raster import Raster

__all__ = ["Tile", "TileSolver"]

Array = NDArray[Any]

# In standard deviations of the posterior, as a mean over the tile. What is left gathers in the few
# pixels whose cliques are all weak, and differs from tile to tile. Gaps converge far more slowly.
_TOLERANCE, _GAP_TOLERANCE, _PERIODIC_TOLERANCE = 1e-6, 1e-4, 1e-7
_RIM = 1.5  # standard deviations of the blur


@dataclass(frozen=True, eq=False)
class Tile:
    bands: Iterator[Array]  # each (rows, columns), with NaN for nodata
    converged: bool = True


class TileSolver:
    """Holds nothing that changes, so threads may share it."""

    def __init__(
        self,
        images: tuple[Raster, Raster],
        model: Model,
        plan: Plan,
        site_weights: Raster | Edges | None,
        exact_gaps: bool,
    ) -> None:
        self._coarse, self._fine = images
        self._model, self._plan = model, plan
        self._site_weights, self._exact_gaps = site_weights, exact_gaps
        phase = model.sampling.offset if plan.is_periodic else phase_of(model.sampling)
        self._solver = self._full_solver = PeriodicSolver(model, plan.cells, phase, plan.precision)
        # The outermost samples saw ground beyond the edge, not its mirror image. On one grid,
        # deconvolution would magnify the difference many times.
        is_one_grid = model.sampling.ratio == (1, 1)
        self._rim = round(_RIM * model.blur.spread((1, 1))) if is_one_grid else 0
        self._full_model = model.with_unseen_band()  # an iteration must solve for that band too
        if model.unseen and (site_weights is not None or exact_gaps):
            self._full_solver = PeriodicSolver(self._full_model, plan.cells, phase, plan.precision)

    def places(self) -> list[tuple[slice, slice]]:
        """The fine rows and columns of each tile."""
        rows, columns = (
            [slice(start, min(start + side, size)) for start in range(0, size, side)]
            for side, size in zip(self._plan.core, self._fine.shape[1:], strict=True)
        )
        return list(product(rows, columns))

    def solve(self, rows: slice, columns: slice) -> Tile:
        model, plan, solver = self._model, self._plan, self._solver
        down, across = model.sampling.ratio
        cell = rows.start // down - plan.halo, columns.start // across - plan.halo
        start = cell[0] * down, cell[1] * across
        first = cell if plan.is_periodic else coarse_start(model.sampling, cell)
        core = (
            slice(rows.start - start[0], rows.stop - start[0]),
            slice(columns.start - start[1], columns.stop - start[1]),
        )
        coarse = read_window(self._coarse, first, solver.shape, plan.precision)
        fine = read_window(self._fine, start, solver.fine_shape, plan.precision)
        if coarse.is_empty or fine.is_empty:
            shape = rows.stop - rows.start, columns.stop - columns.start
            return Tile(np.full(shape, np.nan, plan.precision) for _ in model.means)

        means = model.means.astype(plan.precision)
        fine_mean = float(model.mix @ means + model.bias)
        fine_values = fine.completed(np.subtract(fine.values, fine_mean, out=fine.values))[0]
        guide = solver.guide(fine_values)
        coarse_values = np.subtract(coarse.values, means[:, None, None], out=coarse.values)
        if not coarse.is_whole:
            # Extending only what the fine image does not explain keeps the two in agreement.
            predicted = solver.predict(guide)
            coarse_values -= predicted[:, *coarse.inside]
            trusted = coarse.without_rim(self._rim)
            coarse_values = trusted.completed(coarse_values)
            if trusted.gaps is not None:
                coarse_values = solver.settled(coarse_values, trusted.mirrored_gaps())
            coarse_values += predicted
        bands, converged = solver.solve(coarse_values, guide), True

        skips_gaps = self._exact_gaps and (coarse.gaps is not None or fine.gaps is not None)
        if self._site_weights is not None or skips_gaps:
            tolerance = _GAP_TOLERANCE if skips_gaps else _TOLERANCE
            blank = np.zeros((len(self._full_model.means) - len(means), *solver.shape))
            refined, converged = refine(
                self._full_model,
                self._full_solver,
                (np.concatenate([coarse_values, blank]), fine_values),
                (self._weighed(coarse), self._weighed(fine)),
                self._factors(start, fine_values),
                _PERIODIC_TOLERANCE if plan.is_periodic else tolerance,
            )
            bands = iter(refined[: len(means)])
        missing = self._missing(coarse, first, (rows, columns))
        if fine.gaps is not None:
            missing = missing | ~fine.known()[core]
        return Tile(_finished(bands, means, core, missing), converged)

    def _weighed(self, window: Window) -> Array:
        """Where values count as data. The mirrored margins always do."""
        if window.gaps is None or not self._exact_gaps:
            return np.ones((1, 1), bool)
        return ~window.mirrored_gaps()

    def _factors(self, start: tuple[int, int], fine: Floats) -> Floats:
        source = self._site_weights
        if source is None:
            return np.ones((1, 1, 1))
        if isinstance(source, Edges):
            return source.factors(fine)
        window = read_window(source, start, self._solver.fine_shape, float)
        if (window.values < 0).any():
            raise InputError(f"{source.name} holds negative weights; give factors of 0 or more.")
        return np.pad(np.nan_to_num(window.values, nan=1), ((0, 0), *window.margins), "symmetric")

    def _missing(self, coarse: Window, first: tuple[int, int], place: tuple[slice, slice]) -> Array:
        """Fine pixels under a coarse gap, or beyond the coarse image."""
        sampling, nearest, beyond = self._model.sampling, [], []
        for axis, part in enumerate(place):
            position = coarse_position(sampling, axis, part)
            beyond.append(is_beyond(position, self._coarse, axis))
            index = np.floor(position + 0.5).astype(int) - max(first[axis], 0)
            nearest.append(index.clip(0, coarse.values.shape[1 + axis] - 1))
        missing: Array = np.zeros((1, 1), bool)
        if beyond[0].any() or beyond[1].any():
            missing = beyond[0][:, None] | beyond[1]
        if coarse.gaps is not None:
            missing = missing | coarse.gaps[nearest[0]][:, nearest[1]]
        return missing


def _finished(
    bands: Iterator[Array], means: Array, core: tuple[slice, slice], missing: Array
) -> Iterator[Array]:
    for band, mean in zip(bands, means, strict=True):
        values = band[core] + mean
        if missing.any():
            np.copyto(values, np.nan, where=missing)
        yield values
