"""One noisy pupil-stabilised sequence, in which planets turn with the sky and speckles stay."""

import math
from typing import NamedTuple

import numpy as np

from prewhiten.arrays import Floats
from prewhiten.errors import whole_number
from prewhiten.parallel import single_threaded_blas
from prewhiten.progress import track
from prewhiten.simulate.camera import Camera
from prewhiten.simulate.settings import AoSettings
from prewhiten.simulate.telescope import Pupil
from prewhiten.simulate.wavefronts import Screens, Wavefronts

__all__ = ["PIXEL_SCALE", "PLANETS", "AdiSequence", "adi"]

# Row and column on the aligned sky, and flux relative to the star.
PLANETS = ((58.0, 37.0, 1e-3), (30.0, 66.0, 1e-4), (76.0, 63.0, 3.5e-5))

_FRAMES, _ROTATION = 60, 70.0  # degrees in all
_SETTINGS = AoSettings(
    aperture=8.0,
    obscuration=1.1,
    r0=0.15,
    scintillation=False,
    wind_speed=10.0,
    lenslets=28,
    wavelength=1.65e-6,
    frames=1,
    image_size=96,
    sampling=3.5,
)
PIXEL_SCALE = math.degrees(_SETTINGS.wavelength / _SETTINGS.aperture) * 3.6e6 / _SETTINGS.sampling
_ATMOSPHERES = 12  # independent ones in a frame, which stand for a long exposure
_STAR_ELECTRONS, _READ_NOISE = 1e7, 5.0  # in a frame
# The optics' own aberrations, in radians rms. The loop does not see them.
_STATIC, _DRIFTING = 0.25, 0.08
_DRIFT_FRAMES = 20  # over which the drifting part's correlation falls to 1/e
_PSF_SIDE = 41


class AdiSequence(NamedTuple):
    """What `scan` takes. `psf` is the star's mean image, so a flux of 1 is as bright as it."""

    cube: Floats  # (frames, rows, columns), in electrons
    angles: Floats  # degrees
    psf: Floats


def adi(*, planets: bool = True, seed: int = 0) -> AdiSequence:
    """Simulate angular differential imaging: 60 frames of 96 x 96, over 70 degrees of rotation.

    An 8 m telescope with adaptive optics looks at a star on pixel (48, 48), in the H band. The
    frames hold residual turbulence, slowly drifting speckles, and photon and read noise.

    Parameters
    ----------
    planets : bool
        Whether to add `PLANETS`.
    seed : int
        Decides the turbulence, the aberrations and the noise.
    """
    from prewhiten.scanning import inject  # it loads scipy

    rng = np.random.default_rng(whole_number("seed", seed, 0))
    with single_threaded_blas():
        expected = _STAR_ELECTRONS * _star_frames(rng)
    star = _SETTINGS.star_position
    core = [slice(int(at) - _PSF_SIDE // 2, int(at) + _PSF_SIDE // 2 + 1) for at in star]
    psf = expected.mean(axis=0)[*core]
    angles = np.linspace(-_ROTATION / 2, _ROTATION / 2, _FRAMES)
    if planets:
        expected = inject(expected, psf, PLANETS, angles=angles, center=star)
    cube = rng.normal(0, _READ_NOISE, expected.shape) + rng.poisson(np.maximum(expected, 0))
    return AdiSequence(cube, angles, psf)


def _star_frames(rng: np.random.Generator) -> Floats:
    """The share of the star's light in each pixel of each frame."""
    pupil = Pupil(_SETTINGS)
    wavefronts, camera = Wavefronts(_SETTINGS, pupil), Camera(_SETTINGS, pupil)
    static, drift = _aberration(rng, pupil), _aberration(rng, pupil)
    kept, first_step = math.exp(-1 / _DRIFT_FRAMES), np.zeros(1, np.intp)
    frames = np.empty((_FRAMES, _SETTINGS.image_size, _SETTINGS.image_size))
    for frame in track(frames, "Simulating"):
        drift = kept * drift + math.sqrt(1 - kept**2) * _aberration(rng, pupil)
        screens = [
            wavefronts.screens(wavefronts.draw(rng), first_step) for _ in range(_ATMOSPHERES)
        ]
        phase, log_amplitude = map(np.concatenate, zip(*screens, strict=True))
        phase += _STATIC * static + _DRIFTING * drift
        frame[:] = camera.images(phase, log_amplitude)[:, 0].mean(axis=0)
    return frames


def _aberration(rng: np.random.Generator, pupil: Pupil) -> Screens:
    """A phase of unit rms with the f⁻² spectrum of polished optics.

    It has nothing below two cycles across the pupil, which would move the star.
    """
    side = len(pupil.positions)
    cycles = pupil.samples * np.hypot(np.fft.fftfreq(side)[:, None], np.fft.rfftfreq(side))
    spectrum = np.fft.rfft2(rng.standard_normal((side, side))) * (cycles > 2) / cycles.clip(2)
    phase = np.fft.irfft2(spectrum, (side, side))
    return np.asarray(phase / phase.std(), np.float32)
