"""Fusion from end to end: open, align, estimate, then solve tile by tile."""

import math
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from prewhiten import progress
from prewhiten.arrays import shape_text
from prewhiten.errors import InputError
from prewhiten.fields.fusion import doubts
from prewhiten.fields.fusion.bands import (
    Image,
    open_coarse,
    open_fine,
    sources_of,
    stacked,
    with_gaps_marked,
)
from prewhiten.fields.fusion.encoding import Encoding, choose_encoding
from prewhiten.fields.fusion.estimate import estimate_model
from prewhiten.fields.fusion.grids import Alignment, align, coarse_position, is_beyond
from prewhiten.fields.fusion.model import Model
from prewhiten.fields.fusion.output import Sink, array_sink, file_sink
from prewhiten.fields.fusion.plan import cache_size, plan_tiles
from prewhiten.fields.fusion.result import Fusion
from prewhiten.fields.fusion.samples import take_samples
from prewhiten.fields.fusion.settings import Settings, checked_settings
from prewhiten.fields.fusion.tiles import TileSolver
from prewhiten.fields.fusion.weighted import Edges
from prewhiten.io.atomic import require_writable
from prewhiten.io.raster import Raster, block_cache, open_raster, require_raster_name
from prewhiten.io.sources import Source
from prewhiten.parallel.memory import available_memory, memory_size
from prewhiten.parallel.threads import single_threaded_blas, thread_count

__all__ = ["fuse"]

_MARGIN, _MARGIN_ON_ONE_GRID = 5, 16  # coarse pixels that hold the widest blur to be estimated


def fuse(
    coarse: Image | Sequence[Image],
    fine: Image,
    output: str | os.PathLike[str] | None = None,
    *,
    blur: Source | None = None,
    noise: Source | None = None,
    mix: Source | None = None,
    bias: float | None = None,
    fine_noise: float | None = None,
    unseen: float | None = None,
    weights: Source | None = None,
    covariance: Source | None = None,
    site_weights: Image | None = None,
    ratio: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    nodata: float | None = None,
    exact_gaps: bool = False,
    periodic: bool = False,
    dtype: DTypeLike | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
) -> Fusion:
    """The most probable bands on the grid of `fine`, given their blurred samples in `coarse`.

    The energy is in `prewhiten.fields.fusion.model`. Parameters that are left out are estimated.

    Parameters
    ----------
    coarse : file or array of [bands x] rows x columns, or a list of them
    fine : file or array of rows x columns
    output : a .tif or .npy file, written tile by tile. Without it, the image is held as floats.
    blur : the coarse sensor's gain at its Nyquist frequency, or its FIR filter on the fine grid.
        A filter is convolved about its centre and scaled to sum to 1; one of a single axis serves
        both axes.
    noise : standard deviation of the coarse image's noise, for all bands or for each
    mix, bias, fine_noise : fine = mix @ bands + bias + noise of this standard deviation
    unseen : like an entry of `covariance`, for a band that only the fine sensor sees. It is 0
        by default if `fine_noise` is given.
    weights : Gibbs weights of the cliques: right, down, down-right and down-left
    covariance : (bands, bands), the scale of the differences in a clique. For one band, the
        potential is beta times the squared difference, with beta = weight / (2 covariance).
    site_weights : factors for the weights, as [4 x] fine rows x fine columns, or "edges"
    ratio, offset : the centre of coarse pixel i is at fine pixel ``offset + ratio * i``. Each is
        one number, or (row, column). They come from the geotransforms, or else from the data.
    nodata : the value that marks missing data in both images, in place of their tags
    exact_gaps : give missing data no weight, by iteration, instead of filling it in
    periodic : the images wrap around at their edges, instead of being mirrored
    dtype : of the output file; by default that of `coarse`

    Examples
    --------
    >>> rows, columns = np.indices((64, 64))
    >>> scene = 100 + 20 * np.sin(rows * columns / 90)
    >>> coarse = scene.reshape(16, 4, 16, 4).mean(axis=(1, 3))
    >>> fused = fuse(coarse, 2 * scene + 5)
    >>> fused.model.sampling, bool(np.abs(fused.image - scene).max() < 0.1)
    (Sampling(ratio=(4, 4), offset=(1.5, 1.5)), True)
    """
    sources = sources_of(coarse)
    inputs = [*sources, fine, blur, noise, mix, weights, covariance, site_weights]
    inputs = [one.name if isinstance(one, Raster) else one for one in inputs]
    workers = thread_count(threads)
    budget = available_memory() if memory is None else memory_size(memory)
    if output is not None:
        require_raster_name(output)
        require_writable(output, inputs)
    elif dtype is not None:
        raise InputError("dtype is the type of an output file; give output too, or leave it out.")

    parts, sharp = open_coarse(sources, nodata), open_fine(fine, nodata)
    fill_notes: list[str] = []
    if nodata is None:
        *parts, sharp = (with_gaps_marked(part, fill_notes) for part in (*parts, sharp))
    alignment = align(stacked(parts), sharp, ratio, offset)
    bands = alignment.coarse
    given = checked_settings(
        bands.shape[0],
        blur=blur,
        noise=noise,
        mix=mix,
        bias=bias,
        fine_noise=fine_noise,
        unseen=unseen,
        weights=weights,
        covariance=covariance,
    )
    is_covered = _is_covered(alignment, sharp)
    if periodic:
        _require_periodic(alignment, sharp)
    is_iterative = site_weights is not None or exact_gaps
    is_flat = len(sources) == 1 and parts[0].is_flat
    shape = sharp.shape[1:] if is_flat else (bands.shape[0], *sharp.shape[1:])

    with single_threaded_blas(), block_cache(cache_size(budget), [*parts, sharp]):
        encoding = None if output is None else choose_encoding(dtype, parts, sharp, is_covered)
        is_single = encoding and np.can_cast(encoding.dtype, np.float32) and not is_iterative
        model, factors, doubted = _model(alignment, sharp, given, site_weights, encoding)
        plan = plan_tiles(
            model,
            sharp.shape[1:],
            np.dtype(np.float32 if is_single else np.float64),
            threads=workers,
            memory=budget,
            is_iterative=is_iterative,
            is_periodic=periodic,
        )
        tiles = TileSolver((bands, sharp), model, plan, factors, exact_gaps)
        values = None
        if output is None or encoding is None:
            values = np.empty(shape)
            converged = _run(tiles, array_sink(values), plan.threads)
        else:
            with file_sink(output, inputs, shape, bands, sharp, encoding) as sink:
                converged = _run(tiles, sink, plan.threads)

    notes = list(alignment.notes)
    if not is_covered:
        notes.append("The coarse image covers only part of the fine one; the rest is nodata.")
    notes += fill_notes + doubted
    if not converged:
        notes.append("The iteration stopped short, as it does with wide gaps or extreme weights.")
    if output is not None and sharp.georeferencing and Path(output).suffix.lower() == ".npy":
        notes.append("A .npy file holds no georeferencing; a .tif would keep it.")
    tag = encoding.nodata if encoding else None
    summary = {
        "read": [{"file": part.name, "shape": list(part.shape)} for part in (*parts, sharp)],
        "output": None if output is None else os.fspath(output),
        "shape": list(shape),
        "dtype": encoding.dtype.name if encoding else "float64",
        "nodata": tag if tag is not None and math.isfinite(tag) else None,
        **model.summary,
        "tiles": len(tiles.places()),
        "notes": notes,
    }
    path = None if output is None else Path(output).absolute()
    return Fusion(model, shape, sharp.georeferencing, path, tuple(notes), summary, values)


def _model(
    alignment: Alignment,
    fine: Raster,
    given: Settings,
    site_weights: Image | None,
    encoding: Encoding | None,
) -> tuple[Model, Raster | Edges | None, list[str]]:
    """The model, the factors of its weights, and notes on what the samples show."""
    coarse, sampling = alignment.coarse, alignment.sampling
    margin = _MARGIN_ON_ONE_GRID if sampling.ratio == (1, 1) else _MARGIN
    if given.blur:
        margin = max(margin, math.ceil(3 * given.blur.spread(sampling.ratio)))
    samples = take_samples(coarse, fine, sampling, margin)
    model = estimate_model(samples, given, alignment.is_guessed, coarse.name)
    notes = list(doubts.about_model(samples, model, given, fine))
    if encoding is not None:
        notes += doubts.about_type(samples, encoding)
    if site_weights is None:
        return model, None, notes
    if isinstance(site_weights, str) and site_weights == "edges":
        return model, Edges.of(samples), notes
    factors = open_raster(site_weights, "site_weights", nodata=math.nan)
    if factors.shape[0] not in (1, 4) or factors.shape[1:] != fine.shape[1:]:
        raise InputError(
            f"{factors.name} is {shape_text(factors.shape)}; give {shape_text(fine.shape[1:])} "
            "factors, as the fine image has pixels, or 4 such planes, one for each clique."
        )
    return model, factors, notes


def _is_covered(alignment: Alignment, fine: Raster) -> bool:
    return not any(
        is_beyond(
            coarse_position(alignment.sampling, axis, slice(0, size)), alignment.coarse, axis
        ).any()
        for axis, size in enumerate(fine.shape[1:])
    )


def _require_periodic(alignment: Alignment, fine: Raster) -> None:
    expected = np.multiply(alignment.coarse.shape[1:], alignment.sampling.ratio).tolist()
    if list(fine.shape[1:]) != expected:
        raise InputError(
            f"{fine.name} is {shape_text(fine.shape[1:])} pixels, but to be periodic with "
            f"{alignment.coarse.name} it must be {shape_text(expected)}; crop it, or leave out "
            "periodic."
        )


def _run(tiles: TileSolver, sink: Sink, threads: int) -> bool:
    """Solve and store every tile, and say whether all of them converged."""

    def finish(place: tuple[slice, slice]) -> bool:
        tile = tiles.solve(*place)
        sink(tile.bands, *place)
        return tile.converged

    places, pool = tiles.places(), ThreadPoolExecutor(threads)
    try:
        return all([*progress.track(pool.map(finish, places), "Fusing", len(places))])
    finally:
        pool.shutdown(cancel_futures=True)
