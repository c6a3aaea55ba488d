"""The Fourier modes that stand for the atmosphere, and the variance that each one carries."""

import math
from itertools import product

import numpy as np

from prewhiten.arrays import Floats
from prewhiten.errors import InputError
from prewhiten.simulate.settings import AoSettings
from prewhiten.simulate.turbulence import phase_spectrum, slope_variance_within

__all__ = ["Modes"]

CLEARANCE = 0.25  # apertures between the air that crosses the pupil and that air's next repeat
CROWDED_CELLS = 4  # extra cells on each side of zero frequency
SUBCELLS = 6  # along a cell's side, to integrate the spectrum over it
MOST_MODES = 5_000_000  # enough for any pupil grid in still air


class Modes:
    """A grid of spatial frequencies, in cycles a metre, laid out as the wavefront sensor sees it.

    The *control band* is the square |f| < 1/(2d) that lenslets of pitch d can measure. The grid is
    that band repeated at multiples of 1/d, in `tiles` x `tiles` copies, so the modes that the
    sensor confuses have the same place in each tile.

    Within the band, frequencies crowd towards zero. An evenly spaced screen would lack most of
    the tip and tilt, which dominate until the loop has closed.

    The wavefront is real, so one mode of each pair ±f is enough: columns hold only the upper half
    of each tile.

    Attributes
    ----------
    tiles : int
        An odd number; the middle tile is the control band.
    rows, columns : 1-D arrays
        The frequencies along each axis, increasing.
    band_rows, band_columns : slice
        The control band's part of `rows` and `columns`.
    variances : (len(rows), len(columns)) array
        The phase variance, in rad², of each mode and its mirror image together.
    """

    def __init__(self, settings: AoSettings, highest: float) -> None:
        """Cover the control band, its nearest aliases, and all frequencies up to `highest`."""
        tile_width = 1 / settings.lenslet_pitch
        orders = max(1, math.ceil(highest / tile_width - 0.5))
        self.tiles = 2 * orders + 1
        cells = _cells_in_half_band(settings, self.tiles)
        shifts = tile_width * np.arange(-orders, orders + 1)

        def axes(place: float) -> tuple[Floats, Floats]:
            """The row and column frequencies that lie `place`, from 0 to 1, through each cell."""
            index = np.arange(-cells, cells, dtype=np.float64) + place
            band = _crowd(index) / _crowd(cells) * tile_width / 2
            return np.add.outer(shifts, band).ravel(), np.add.outer(shifts, band[cells:]).ravel()

        self.rows, self.columns = axes(0.5)
        self.band_rows = slice(orders * 2 * cells, (orders + 1) * 2 * cells)
        self.band_columns = slice(orders * cells, (orders + 1) * cells)

        # Each mode is given its cell's slope variance, ∫ Φ f² d²f. The phase variance would not
        # do: for Kolmogorov turbulence it is infinite at the origin, all of it harmless piston.
        edges = [axes(place) for place in np.linspace(0, 1, SUBCELLS + 1)]
        slopes = np.zeros((len(self.rows), len(self.columns)))
        for i, j in product(range(SUBCELLS), repeat=2):
            top, bottom, left, right = edges[i][0], edges[i + 1][0], edges[j][1], edges[j + 1][1]
            squared = np.add.outer(((top + bottom) / 2) ** 2, ((left + right) / 2) ** 2)
            areas = np.outer(bottom - top, right - left)
            slopes += phase_spectrum(squared, settings) * squared * areas
        # Four cells meet at the spectrum's pole, where even subcells would miss 8% of the tilt.
        row, column = self.tiles * cells, self.band_columns.start
        slopes[row - 1 : row + 1, column] = (
            slope_variance_within(edges[-1][1][column], settings) / 4
        )
        self.variances: Floats = 2 * slopes / self.frequency_squared

    @property
    def frequency_squared(self) -> Floats:
        """|f|² for each mode."""
        return np.add.outer(self.rows**2, self.columns**2)


def _crowd(index: Floats | int) -> Floats:
    """A map that goes as index³ near zero, and whose slope rises to 1 further out."""
    return np.asarray(index - CROWDED_CELLS * np.tanh(index / CROWDED_CELLS))


def _cells_in_half_band(settings: AoSettings, tiles: int) -> int:
    """Modes Δf apart repeat after 1/Δf metres, and the wind must not bring a repeat into view."""
    travel = settings.wind_speed * settings.frames * settings.steps_per_frame / settings.loop_rate
    period = (1 + CLEARANCE) * settings.aperture + travel
    cells = math.ceil(period / (2 * settings.lenslet_pitch)) + CROWDED_CELLS
    modes = 2 * (tiles * cells) ** 2
    if modes > MOST_MODES:
        raise InputError(
            f"The wind moves {travel:.3g} m in one sequence, and an atmosphere that wide needs "
            f"{modes:.2g} modes, where the limit is {MOST_MODES:.2g}; lower wind_speed, frames, "
            "steps_per_frame or image_size."
        )
    return cells
