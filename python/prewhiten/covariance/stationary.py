"""A stationary plus low-rank covariance, from noisy images alone.

The cosine transform makes stationary noise nearly diagonal, with its power spectrum as the
variances. So this is the shrinkage estimate, made on the cases' transforms with a smooth spectrum.
"""

import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from prewhiten.arrays import Floats
from prewhiten.covariance.measured import varies
from prewhiten.io.ensemble import Ensemble
from prewhiten.io.lazy import FileArray
from prewhiten.io.stored import Stored
from prewhiten.parallel import Team
from prewhiten.progress import track

__all__ = ["floored", "from_cosines", "smooth_spectrum", "to_cosines", "transformed"]

# Where a scanner's filter has removed the noise it has removed the signal too, so an error in the
# signal's model would swamp the template there. The spectrum therefore has a floor.
_FLOOR, _FLOOR_QUANTILE = 0.015, 0.95  # a share of the power that few frequencies exceed
_DEEP_FLOOR = 1e-6  # of the mean power


def to_cosines(cases: Floats, threads: int = 1) -> Floats:
    """The orthonormal DCT-II over the last three axes: frames, rows and columns."""
    from scipy.fft import dctn

    return np.asarray(dctn(cases, axes=_long_axes(cases), norm="ortho", workers=threads))


def from_cosines(coefficients: Floats) -> Floats:
    from scipy.fft import idctn

    return np.asarray(idctn(coefficients, axes=_long_axes(coefficients), norm="ortho"))


def _long_axes(cases: Floats) -> tuple[int, ...]:
    return (-3, -2, -1) if cases.shape[-3] > 1 else (-2, -1)


def transformed(
    team: Team, cases: Ensemble, prepare: Callable[[Floats], Floats], resources: ExitStack
) -> Ensemble:
    """The prepared cases' transforms, on disk if they would take over a third of the room."""
    shape = (cases.chosen.size, cases.frames, *cases.image_shape)
    size, chunks = 8 * cases.chosen.size * cases.pixels, cases.chunks()
    threads = team.engine.threads
    parts = (to_cosines(prepare(cases.read(one)), threads) for one in track(chunks, "Spectra"))
    if size <= team.room // 3:
        team.room -= size
        values = np.empty(shape)
        for chunk, part in zip(chunks, parts, strict=True):
            values[chunk] = part
        return Ensemble.of(Stored(cases.name, values), 3)
    file = resources.enter_context(tempfile.NamedTemporaryFile(prefix="prewhiten-"))  # noqa: SIM115
    file.writelines(part.data for part in parts)
    file.flush()
    on_disk = FileArray(shape, np.dtype(np.float64), Path(file.name), 0)
    return Ensemble.of(Stored(cases.name, on_disk), 3)


def smooth_spectrum(variances: Floats) -> Floats:
    """Smooth the logarithm over each frame's (rows, columns) of frequencies, by one bin.

    The mean keeps its own variance, since a drifting level is common and has no neighbours. A
    coefficient that never varies, as where each image has had its mean removed, is given no trust.
    """
    from scipy.ndimage import gaussian_filter

    is_dead = ~varies(variances)
    power = np.maximum(variances, _DEEP_FLOOR * variances.mean())
    if is_dead[:, 0, 0].any():
        power[:, 0, 0] = np.where(is_dead[:, 0, 0], power.max(axis=(1, 2)), power[:, 0, 0])
    smooth: Floats = np.exp(gaussian_filter(np.log(power), (0, 1, 1), mode="nearest"))
    smooth *= np.mean(power / smooth)  # the mean of a logarithm reads low
    smooth[:, 0, 0] = power[:, 0, 0]
    return smooth


def floored(spectrum: Floats) -> Floats:
    """Raised to the floor in each frame."""
    floors = _FLOOR * np.quantile(spectrum, _FLOOR_QUANTILE, axis=(1, 2), keepdims=True)
    return np.asarray(np.maximum(spectrum, floors))
