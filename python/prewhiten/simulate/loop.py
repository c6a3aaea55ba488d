"""The adaptive-optics loop as a linear filter on each Fourier mode of the atmosphere."""

import numpy as np
from numpy.typing import NDArray

from prewhiten.arrays import Floats
from prewhiten.simulate.modes import Modes
from prewhiten.simulate.settings import AoSettings

__all__ = ["integrator_response", "sensor_response"]


def sensor_response(modes: Modes, settings: AoSettings) -> Floats:
    """The amplitude that the sensor reports, at the control band's frequency, for each unit mode.

    A Shack-Hartmann lenslet of side d measures the mean slope, 2πi f S(f) with
    S(f) = sinc(d f_row) sinc(d f_column). Sampled every d, a mode f cannot be told from the mode
    b in the control band that differs from it by multiples of 1/d. Least squares on the two slopes
    then gives (b·f / b·b) S(f) / S(b): 1 inside the band, and aliasing outside it.
    """
    band_rows = np.tile(modes.rows[modes.band_rows], modes.tiles)
    band_columns = np.tile(modes.columns[modes.band_columns], modes.tiles)
    pitch = settings.lenslet_pitch
    averaging = np.outer(
        np.sinc(pitch * modes.rows) / np.sinc(pitch * band_rows),
        np.sinc(pitch * modes.columns) / np.sinc(pitch * band_columns),
    )
    overlap = np.add.outer(band_rows * modes.rows, band_columns * modes.columns)
    response: Floats = averaging * overlap / np.add.outer(band_rows**2, band_columns**2)
    return response


def integrator_response(cycles_per_step: Floats, gain: float) -> NDArray[np.complex128]:
    """The settled mirror's response H to a mode that the wind turns by ν cycles a loop step.

    In the middle of step k the mode is z^k, with z = exp(-2πiν). The sensor averages over the
    step, which gives sinc(ν) z^k, and the mirror takes up the result for the next step:

        c[k + 1] = c[k] + gain (sinc(ν) z^k - c[k])

    From a flat mirror, c[k] = H (z^k - (1 - gain)^k), with H = gain sinc(ν) / (z - 1 + gain).
    """
    if gain == 0:  # without wind the formula would be 0/0
        return np.zeros(cycles_per_step.shape, np.complex128)
    response = gain * np.sinc(cycles_per_step) / (np.expm1(-2j * np.pi * cycles_per_step) + gain)
    return np.asarray(response, np.complex128)
