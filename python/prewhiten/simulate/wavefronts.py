"""Random atmospheres, and the wavefronts that the loop leaves of them."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from prewhiten.arrays import Floats, Indices
from prewhiten.simulate.loop import integrator_response, sensor_response
from prewhiten.simulate.modes import Modes
from prewhiten.simulate.settings import AoSettings
from prewhiten.simulate.telescope import Pupil
from prewhiten.simulate.turbulence import fresnel_factors, variance_beyond

__all__ = ["Atmosphere", "Screens", "Wavefronts"]

# Single precision halves the time, and its rounding is far below any speckle.
Screens = NDArray[np.float32]
Amplitudes = NDArray[np.complex64]


class Atmosphere(NamedTuple):
    """One draw of the turbulence: the complex amplitude of each mode at loop step 0."""

    phase: Amplitudes
    log_amplitude: Amplitudes
    correction: Amplitudes
    """What each mode adds, at its place in the control band, to the mirror of a settled loop."""


class Wavefronts:
    """Draws atmospheres, and gives their corrected wavefronts on the pupil's grid at any step.

    A screen is Re Σ a(f) exp(2πi f·(x - vt)). The frequencies form a grid, though an uneven one,
    so the sum is two matrix products. Nothing changes after construction: threads may share it.
    """

    def __init__(self, settings: AoSettings, pupil: Pupil) -> None:
        nyquist = 1 / (2 * pupil.spacing)
        self._settings = settings
        self._modes = modes = Modes(settings, nyquist)

        travel = settings.wind_speed / settings.loop_rate  # metres a step
        direction = math.radians(settings.wind_direction)
        self._row_cycles = modes.rows * travel * math.sin(direction)
        self._column_cycles = modes.columns * travel * math.cos(direction)
        cycles = np.add.outer(self._row_cycles, self._column_cycles)
        response = sensor_response(modes, settings) * integrator_response(cycles, settings.gain)
        self._loop_response = response.astype(np.complex64)

        self._phase_scale, self._correlated_scale, self._independent_scale = (
            (np.sqrt(modes.variances) * factor).astype(np.float32)
            for factor in fresnel_factors(modes.frequency_squared, settings)
        )

        # Finer modes would alias on the pupil's grid. The sensor sees them; the screens omit them.
        rows, columns = _within(modes.rows, nyquist), _within(modes.columns, nyquist)
        self._resolved = np.s_[..., rows, columns]
        self._row_waves = _waves(pupil.positions, modes.rows[rows])
        # Viewing complex numbers as (real, imaginary) pairs, Re(ab) is the dot product of a and b*.
        self._column_waves = _waves(pupil.positions, -modes.columns[columns]).view(np.float32).T

        # Energy is conserved if log-amplitude has a mean of minus its variance. The omitted modes
        # throw a share 1 - exp(-variance) of the light beyond the image.
        scintillation = self._correlated_scale**2 + self._independent_scale**2
        self._mean_log_amplitude = np.float32(
            -scintillation[self._resolved].sum() - variance_beyond(nyquist, settings) / 2
        )

    def draw(self, rng: np.random.Generator) -> Atmosphere:
        """Draw an independent atmosphere."""
        shape = (2, *self._phase_scale.shape, 2)
        shared, separate = rng.standard_normal(shape, np.float32).view(np.complex64)[..., 0]
        phase = self._phase_scale * shared
        log_amplitude = self._correlated_scale * shared + self._independent_scale * separate
        return Atmosphere(phase, log_amplitude, self._loop_response * phase)

    def screens(self, atmosphere: Atmosphere, steps: Indices) -> tuple[Screens, Screens]:
        """The residual phase in radians, and the log-amplitude, in the middle of each loop step.

        Both have shape (len(steps), side, side).
        """
        flow = (
            _waves(steps, -self._row_cycles)[:, :, None]
            * _waves(steps, -self._column_cycles)[:, None, :]
        )
        mirror = self._fold(atmosphere.correction * flow)
        if not self._settings.settled:
            transient = np.power(1 - self._settings.gain, steps).astype(np.float32)
            mirror -= transient[:, None, None] * self._fold(atmosphere.correction)
        residual = atmosphere.phase * flow
        residual[:, self._modes.band_rows, self._modes.band_columns] -= mirror

        log_amplitude = self._sum(atmosphere.log_amplitude[self._resolved] * flow[self._resolved])
        log_amplitude += self._mean_log_amplitude
        return self._sum(residual[self._resolved]), log_amplitude

    def _fold(self, amplitudes: Amplitudes) -> Amplitudes:
        """Add all tiles of the grid onto the control band."""
        *steps, rows, columns = amplitudes.shape
        tiles = self._modes.tiles
        strips = amplitudes.reshape(*steps, tiles, rows // tiles, columns).sum(axis=-3)
        width = columns // tiles
        band: Amplitudes = strips[..., :width].copy()
        for start in range(width, columns, width):  # numpy's sum is slow over so short an axis
            band += strips[..., start : start + width]
        return band

    def _sum(self, amplitudes: Amplitudes) -> Screens:
        """Evaluate the resolved modes, shape (steps, rows, columns), on the pupil's grid."""
        screens: Screens = (self._row_waves @ amplitudes).view(np.float32) @ self._column_waves
        return screens


def _within(frequencies: Floats, limit: float) -> slice:
    return slice(*np.searchsorted(frequencies, [-limit, limit]))


def _waves(places: Floats | Indices, frequencies: Floats) -> Amplitudes:
    """exp(2πi x f), with a row for each place x and a column for each frequency f."""
    return np.asarray(np.exp(2j * np.pi * np.outer(places, frequencies)), np.complex64)
