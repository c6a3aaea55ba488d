"""The size of the tiles and of their halos, and how many fit in memory at once."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import fft

from prewhiten.errors import InputError
from prewhiten.fields.fusion.model import Model
from prewhiten.fields.fusion.spectral import PeriodicSolver
from prewhiten.fields.fusion.windows import phase_of
from prewhiten.parallel.memory import size_text

__all__ = ["Plan", "cache_size", "plan_tiles"]

_SIDES = (1024, 768, 512, 256, 128, 64, 32)  # of a core; the larger are whole GeoTIFF blocks
_SEAM = 5e-5  # the error at a seam, over the step that the wrap-around makes
_LEAST_HALO, _MOST_HALO = 14, 48  # coarse pixels; errors run further along the rim of a gap
_MOST_CACHE = 192 * 2**20  # holds the strips under a row of tiles, so each is decoded once


@dataclass(frozen=True)
class Plan:
    core: tuple[int, int]  # fine pixels that a tile delivers
    cells: tuple[int, int]  # coarse pixels that it solves
    halo: int  # coarse pixels before the core; at least as many follow it
    precision: np.dtype[Any]
    threads: int

    @property
    def is_periodic(self) -> bool:
        return self.halo == 0


def cache_size(memory: int) -> int:
    """GDAL's share of the memory."""
    return min(memory // 4, _MOST_CACHE)


def plan_tiles(
    model: Model,
    fine_shape: tuple[int, int],
    precision: np.dtype[Any],
    *,
    threads: int,
    memory: int,
    is_iterative: bool,
    is_periodic: bool,
) -> Plan:
    """The largest tiles that fit in `memory`. Threads are given up before tiles get small."""
    ratio, bands = model.sampling.ratio, len(model.means)
    halo = 0 if is_periodic else _halo(model)
    cache = cache_size(memory)
    # Arrays of a tile's size on the fine grid that are alive at once.
    coarse_bands = bands / math.prod(ratio)
    shared = 8 * (10 + 3 * coarse_bands)
    each = precision.itemsize * (14 + 7 * coarse_bands + bands + is_iterative * (12 * bands + 40))

    for side in (max(fine_shape),) if is_periodic else _SIDES[2 * is_iterative :]:
        core = min(side, fine_shape[0]), min(side, fine_shape[1])
        down, across = (
            length // step if is_periodic else _cells(length, size, step, halo)
            for length, size, step in zip(core, fine_shape, ratio, strict=True)
        )
        pixels = down * across * math.prod(ratio)
        fitting = int((memory - cache - shared * pixels) // (each * pixels))
        if fitting >= (threads if side > 256 and not is_periodic else 1):
            return Plan(core, (down, across), halo, precision, min(threads, fitting))
    needed = math.ceil((shared + each) * pixels * 4 / 3)
    raise InputError(
        f"{size_text(memory)} of memory cannot hold one tile; give {size_text(needed)} or more."
    )


def _cells(core: int, size: int, ratio: int, halo: int) -> int:
    """A core that is not a multiple of the ratio may start inside a coarse pixel."""
    slack = ratio - 1 if core < size and core % ratio else 0
    return int(fft.next_fast_len(math.ceil((core + slack) / ratio) + 2 * halo, real=True))


def _halo(model: Model) -> int:
    """How far from a step in the data its effect on the solution lasts, in coarse pixels."""
    most = _MOST_HALO + math.ceil(5 * model.blur.spread(model.sampling.ratio))
    halo, spread = _LEAST_HALO, np.sqrt(np.diag(model.covariance))[:, None, None]
    for axis, shape in enumerate([(4 * most, 1), (1, 4 * most)]):
        solver = PeriodicSolver(model, shape, phase_of(model.sampling), float)
        step = np.repeat([1.0, 0.0], 2 * most).reshape(shape)
        fine_step = np.kron(step, np.ones(solver.ratio))
        fine_spread = float(np.abs(model.mix) @ spread.ravel())
        for coarse, fine in (
            (spread * step, 0 * fine_step),
            (0 * spread * step, fine_spread * fine_step),
        ):
            solved = np.stack(list(solver.solve(coarse, solver.guide(fine)))) / spread
            profile = np.moveaxis(solved, 1 + axis, 0).reshape(4 * most, -1)[:most]
            felt = np.flatnonzero(np.abs(profile - profile[-1]).max(axis=1) > _SEAM)
            halo = max(halo, int(felt.max(initial=0)) + 1)
    return halo
