"""The library's factor of Q = I + W G W, its solver, and its whole fit. See prewhiten.h."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from prewhiten.arrays import Floats
from prewhiten.native.cases import type_code
from prewhiten.native.engine import Engine
from prewhiten.native.library import ffi, lib, pointer

__all__ = ["Capacitance", "Solved", "fit", "solve"]


class Solved(NamedTuple):
    values: Floats
    passes: int
    error: float  # estimated, relative
    misfit: float  # see pw_solver
    is_converged: bool


class Capacitance:
    """Q, whose Cholesky factor replaces G in the lower triangle of `lower`.

    Term t has counts[t] columns, each of weight weights[t]. Raises numpy.linalg.LinAlgError if Q is
    not finite, or rounding has left it without a factor.
    """

    def __init__(
        self,
        engine: Engine,
        lower: Floats,
        counts: Sequence[int],
        weights: Sequence[float],
        *,
        centred: bool,
    ) -> None:
        size, self.lower = sum(counts), lower
        fields = [pointer(lower, (size, size), out=True), len(counts), counts, weights, centred]
        self.struct = ffi.new("pw_capacitance *", fields)
        engine.call(lib.pw_factor_capacitance, self.struct, cost=size**3 / 192, label="Factoring")

    @property
    def diagonals(self) -> list[float]:
        """The mean of each term's diagonal entries in W G W."""
        return list(self.struct.diagonals)[: self.struct.term_count]


def solve(
    engine: Engine,
    q: Capacitance,
    rounding: float,
    sweep: Callable[[Floats | None, Floats, Floats | None], None],
    *,
    columns: int,
    whitener: Floats,
    signal: Floats,
    projection: Floats | None,
) -> Solved:
    """K⁻¹ signal. ``sweep(weights, vector, projection)`` does what `project` does, on any team."""
    pixels = len(whitener)
    values, vector = np.empty(pixels), np.empty(pixels)
    weights, room = np.empty(columns), np.empty(lib.PW_SOLVER_ROOM * len(q.lower))
    found = np.empty(columns) if projection is None else projection.copy()
    inputs = [pointer(whitener, (pixels,)), pointer(signal, (pixels,))]
    outputs = [pointer(one, one.shape, out=True) for one in (values, vector, weights, found, room)]
    fields = [q.struct, rounding, pixels, columns, *inputs, *outputs, projection is not None]
    solver = ffi.new("pw_solver *", fields)
    while True:
        engine.call(lib.pw_solve, solver, cost=0, label="Solving")
        if not (wanted := solver.sweep):
            is_converged = bool(solver.is_converged)
            return Solved(values, solver.passes, solver.error, solver.misfit, is_converged)
        subtracts, projects = wanted & lib.PW_SUBTRACT, wanted & lib.PW_PROJECT
        sweep(weights if subtracts else None, vector, found if projects else None)


def fit(
    engine: Engine, absent: NDArray[Any], present: NDArray[Any], read_variance: float
) -> tuple[Floats, Floats, int, float]:
    """The template, the absent mean, the passes and the error, for C-contiguous arrays."""
    shape = absent.shape[1:]
    if present.shape[1:] != shape or present.dtype != absent.dtype or not absent.dtype.isnative:
        raise TypeError("expected cases of one shape and one native type")
    template, mean = np.empty(shape), np.empty(shape)
    arrays = [ffi.from_buffer(absent), ffi.from_buffer(present)]
    arrays += pointer(template, shape, out=True), pointer(mean, shape, out=True)
    sizes = len(absent), len(present), mean.size
    job = ffi.new("pw_fit_job *", [*arrays, *sizes, type_code(absent.dtype), read_variance])
    engine.call(lib.pw_fit, job, cost=absent.size, label="Fitting")
    return template, mean, job.passes, job.error
