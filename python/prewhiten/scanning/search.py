"""scan: from one sequence to maps, candidates and a contrast curve."""

import math
import os
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np

from prewhiten import __version__
from prewhiten.arrays import Floats, shape_text
from prewhiten.errors import InputError, real_number
from prewhiten.io.sources import Source
from prewhiten.parallel import Team, local_team, single_threaded_blas
from prewhiten.parallel.slabs import case_bytes, settle
from prewhiten.scanning import cautions, sources
from prewhiten.scanning.angles import read_angles
from prewhiten.scanning.calibration import Calibrated
from prewhiten.scanning.center import checked_center, find_star
from prewhiten.scanning.cleaning import cleaned
from prewhiten.scanning.cube import Cube
from prewhiten.scanning.detector import Detector
from prewhiten.scanning.findings import Units, candidates, contrast_curve
from prewhiten.scanning.psf import Psf
from prewhiten.scanning.results import Scan
from prewhiten.scanning.separable import SeparableDetector
from prewhiten.scanning.sky import Sky
from prewhiten.scanning.trained import TrainedDetector

__all__ = ["scan"]

_FEWEST_FRAMES, _USEFUL_FRAMES, _MOST_FRAMES = 3, 200, 2000  # for the sequence alone
_SMEAR = 0.25  # PSF widths that a source at the field's edge may move within averaged frames
_LEAST_SIDE = 4  # PSF widths
_PULLED = 0.04  # PSF widths that a companion may move the measured centre
_CENTER_ERROR = 0.015  # PSF widths; about what speckles move a measured centre by
_MOST_MOVES = 3
_IMAGES_HELD, _CHUNK_BYTES = 40, 48 << 20


def scan(
    cube: Source,
    psf: Source,
    *,
    angles: Source | None = None,
    train: Source | None = None,
    read_noise: Source | None = None,
    center: tuple[float, float] | None = None,
    star_flux: float | None = None,
    pixel_scale: float | None = None,
    north_offset: float = 0.0,
    threads: int | None = None,
    memory: int | str | None = None,
) -> Scan:
    """Search a sequence for point sources. Any array may also be given as a path.

    Parameters
    ----------
    cube : (frames, rows, columns)
        Frames in which the star stays in one place. NaN and masked pixels are left out.
    psf : (rows, columns)
        The image of a point source, on the cube's grid, centred or not.
        Fluxes are multiples of it.
    angles : (frames,), optional
        Degrees by which to turn each frame anticlockwise, with the origin at lower left, to align
        the sky. Without them, sources stand still.
    train : (cases, [frames,] rows, columns), optional
        Cases with no source, from which to learn the background. By default the cube itself serves.
    read_noise : float or image, optional
        Says that the training cases are noiseless expected counts, as for `fit`.
    center : (row, column), optional
        The star, counted from 0. By default it is measured.
    star_flux : float, optional
        The star's flux in multiples of `psf`. Fluxes are then given relative to the star.
    pixel_scale : float, optional
        Milliarcseconds a pixel. Separations are then given in arcseconds.
    north_offset : float
        Degrees to add to every angle, so that north is up.
    threads, memory
        As for `fit`.
    """
    units, team = Units.of(pixel_scale, star_flux), local_team(threads, memory)
    offset = real_number("The offset to north", north_offset)
    if read_noise is not None and train is None:
        raise InputError("The read noise describes training cases, but there are none.")
    frames, point = _settled(team, Cube.read(cube)), cleaned(Psf.read(psf))
    if min(frames.shape) < _LEAST_SIDE * point.fwhm:
        raise InputError(
            f"The frames of {frames.name} are {shape_text(frames.shape)}, but the PSF is "
            f"{point.fwhm:.3g} pixels wide. Give frames at least {_LEAST_SIDE} widths across, and "
            "a PSF on the same grid."
        )
    name, degrees = (
        ("", np.zeros(len(frames))) if angles is None else read_angles(angles, len(frames))
    )
    described: dict[str, Any] = {
        "read": [{"name": frames.name, "cases": [1], "case_shape": [len(frames), *frames.shape]}],
        "covariance": "separable" if train is None else "trained",
        "inputs": [
            os.fspath(s) for s in (psf, angles, read_noise) if isinstance(s, str | os.PathLike)
        ],
        "rotation": None if angles is None else float(np.ptp(degrees)),
        "north_offset": offset,
        "pixel_scale": pixel_scale,
        "star_flux": star_flux,
        "version": __version__,
    }
    notes = cautions.about_psf(point)
    if train is None and (is_blank := frames.blank_frames()).any():
        # They would pass for frames with no noise, and so get all the weight.
        frames, degrees = frames.taken(np.flatnonzero(~is_blank)), degrees[~is_blank]
        notes.append(f"Frames left out as blank or mostly undefined: {is_blank.sum()}.")
    star, has_star = (
        find_star(frames, point.fwhm)
        if center is None
        else (checked_center(center, frames.shape), True)
    )
    sky = Sky(frames.shape, star, np.radians(degrees + offset))
    if train is None:
        if angles is not None:
            notes += cautions.about_rotation(name, degrees, point.fwhm, sky)
        frames, sky = _binned(frames, sky, point.fwhm)
        variance = frames.moments().variance
        frames = replace(frames, is_dead=variance <= 0)
        notes += cautions.about_noise(variance, point.fwhm, sky)
    described["frames_used"] = len(frames)

    def search(sky: Sky) -> tuple[sources.Found, list[str], Floats]:
        with ExitStack() as resources, single_threaded_blas():
            if train is None:
                detector = SeparableDetector(team, sky, point, resources)
                return *_search(detector, frames, sky, point), detector.null_peaks
            trained = TrainedDetector(team, sky, point, train, read_noise)
            described["read"].append(trained.summary)
            found, doubts = _search(trained, frames, sky, point)
            return found, cautions.about_training(found) + doubts, trained.null_peaks

    found, doubts, null_peaks = search(sky)
    # A bright companion pulls the centre, and about a wrong centre it cannot be subtracted.
    for _ in range(_MOST_MOVES if center is None and train is None and found.removed else 0):
        alone = _without(found.sources[: found.removed], frames, sky, point)
        star, is_round = find_star(alone, point.fwhm)
        has_star |= is_round
        if not is_round or math.dist(star, sky.center) < _PULLED * point.fwhm:
            break
        sky = replace(sky, center=star)
        found, doubts, null_peaks = search(sky)
    if not has_star:
        notes.append(cautions.NO_STAR)
    is_measured = center is None and has_star
    described["center_from"] = "measured" if is_measured else "given" if has_star else "assumed"

    maps = found.maps
    flux, error = (
        np.where(maps.is_searched, one * units.flux, np.nan) for one in (maps.flux, maps.error)
    )
    return Scan(
        snr=maps.snr,
        flux=flux,
        error=error,
        candidates=candidates(
            found, sky, units, null_peaks, _CENTER_ERROR * point.fwhm * is_measured
        ),
        contrast=contrast_curve(maps, sky, units),
        center=sky.center,
        fwhm=point.fwhm,
        separation_unit=units.separation_name,
        flux_unit=units.flux_name,
        cautions=notes + doubts,
        method=described,
    )


def _settled(team: Team, cube: Cube) -> Cube:
    own_bytes = 8 * _IMAGES_HELD * cube.stored.pixels + min(
        _CHUNK_BYTES, 48 * len(cube) * cube.stored.pixels
    )
    (stored,) = settle(team, [cube.stored], own_bytes, case_bytes([cube.stored]))
    return replace(cube, stored=stored)


def _binned(cube: Cube, sky: Sky, fwhm: float) -> tuple[Cube, Sky]:
    """More frames than a ring has samples teach nothing more, so average neighbours."""
    if len(cube) > _USEFUL_FRAMES and np.abs(np.diff(sky.radians)).sum() > 2 * np.ptp(sky.radians):
        order = np.argsort(sky.radians % (2 * math.pi), kind="stable")
        cube, sky = cube.taken(order), replace(sky, radians=sky.radians[order] % (2 * math.pi))
    fewer, radians = cube.binned(_USEFUL_FRAMES, sky.radians, _SMEAR * fwhm / (max(sky.shape) / 2))
    if not _FEWEST_FRAMES <= len(fewer) <= _MOST_FRAMES:
        raise InputError(
            f"{cube.name} has {len(fewer):,} frames at distinct angles. Learning the background "
            f"from them takes {_FEWEST_FRAMES} to {_MOST_FRAMES:,}. Give "
            "such a sequence, or a training ensemble."
        )
    return fewer, replace(sky, radians=radians)


def _without(removed: list[sources.Source], cube: Cube, sky: Sky, psf: Psf) -> Cube:
    def subtract(frames: Floats, chunk: slice) -> None:
        for row, column, flux in removed:
            psf.add_to(frames, sky.places(row, column, chunk), -flux)

    return replace(cube, edit=subtract) if removed else cube


def _search(detector: Detector, cube: Cube, sky: Sky, psf: Psf) -> tuple[sources.Found, list[str]]:
    # Without training, the star itself cannot be told from a source.
    inner = psf.fwhm * isinstance(detector, SeparableDetector)

    def measure(removed: list[sources.Source]) -> Calibrated:
        places = [(one.row, one.column) for one in removed]
        raw = detector(_without(removed, cube, sky, psf))
        maps = Calibrated.of(raw, sky, psf.fwhm, inner, places)
        if not maps.is_searched.any():
            raise InputError(
                f"No part of the sky shows noise in half the frames of {cube.name}, so there is "
                "nothing to search. Check its masks and the star's centre."
            )
        return maps

    first, doubts = measure([]), []
    if isinstance(detector, SeparableDetector) and np.ptp(sky.radians) > 0:
        mirrored = detector.aligned(replace(sky, radians=-sky.radians))
        other = Calibrated.of(mirrored, sky, psf.fwhm, inner, []).snr.max()
        doubts = cautions.about_sign(first.snr.max(), other)
    found = sources.find_sources(first, measure)
    return found, doubts + cautions.about_sources(found)
