"""The paper's telescope and loop built from HCIPy's parts, as an oracle for the simulator.

Nothing here is shared with `prewhiten.simulate`. The loop runs step by step in the pupil plane,
and a calibrated matrix drives a mirror with Gaussian influence functions.
"""

import hcipy
import numpy as np

DIAMETER = 5.0  # m
WAVELENGTH = 500e-9  # m
LENSLETS = 32
PITCH = DIAMETER / LENSLETS
SAMPLES_PER_LENSLET = 8
ACROSS = LENSLETS + 2  # the grid has a margin, into which the edge spots may spread
LOOP_STEP = 1e-3  # s
WIND = np.array([1.25, 0.0])  # m/s
GAIN = 0.3
SUBPIXELS = 3  # along a pixel's side, to integrate over it


class ClosedLoop:
    """A calibrated Shack-Hartmann loop and a 64 x 64 camera at 2 pixels per λ/D.

    A `diffractive` sensor propagates light through the lenslets and centroids the spots.
    Otherwise each lenslet reports the mean slope of the wavefront across it.
    """

    def __init__(self, *, diffractive):
        self.grid = hcipy.make_pupil_grid(ACROSS * SAMPLES_PER_LENSLET, ACROSS * PITCH)
        outline = hcipy.make_obstructed_circular_aperture(DIAMETER, 0.1, 3, 0.02)
        self.aperture = hcipy.evaluate_supersampled(outline, self.grid, 4)
        self.starlight = hcipy.Wavefront(self.aperture, WAVELENGTH)
        self.starlight.total_power = 1

        lenslet_grid = hcipy.make_pupil_grid(ACROSS, ACROSS * PITCH)
        focal_length = 1.5 * self.grid.delta[0] * PITCH / WAVELENGTH  # λf/d is 1.5 samples
        self.lenslets = hcipy.MicroLensArray(self.grid, lenslet_grid, focal_length)
        self.sensor = hcipy.ShackHartmannWavefrontSensorOptics(self.grid, self.lenslets)
        self.lit = self._sum_by_lenslet(self.aperture) > 0.3 * SAMPLES_PER_LENSLET**2
        self.sense = self._centroids if diffractive else self._mean_slopes

        influences = hcipy.make_gaussian_influence_functions(self.grid, LENSLETS + 1, PITCH, 0.3)
        reach = influences.transformation_matrix.T @ np.asarray(self.aperture)
        useful = influences.transformation_matrix[:, np.flatnonzero(reach > 0.02 * reach.max())]
        self.mirror = hcipy.DeformableMirror(hcipy.ModeBasis(useful, self.grid))

        pixel = WAVELENGTH / DIAMETER / 2
        focal_grid = hcipy.make_uniform_grid([64 * SUBPIXELS] * 2, [64 * pixel] * 2, -pixel / 2)
        self.lens = hcipy.FraunhoferPropagator(self.grid, focal_grid)

        self.reference = self.sense(self.starlight)
        self.reconstructor = self._calibrate()

    def image(self, wavefront):
        """The share of the light in each pixel; the star is on pixel (32, 32)."""
        power = self.lens(wavefront).power
        return np.asarray(hcipy.subsample_field(power, SUBPIXELS, statistic="sum").shaped)

    def run(self, r0, outer_scale, steps, seed):
        """Close the loop on a new atmosphere, and return an image for each of `steps`."""
        strength = hcipy.Cn_squared_from_fried_parameter(r0, WAVELENGTH)
        layer = hcipy.FiniteAtmosphericLayer(self.grid, strength, outer_scale, WIND, seed=seed)
        self.mirror.flatten()
        images = []
        for step in range(max(steps) + 1):
            layer.evolve_until(step * LOOP_STEP)
            corrected = self.mirror(layer(self.starlight))
            if step in steps:
                images.append(self.image(corrected))
            error = self.reconstructor @ (self.sense(corrected) - self.reference)
            self.mirror.actuators = self.mirror.actuators - GAIN * error
        return np.array(images)

    def _calibrate(self):
        poke = WAVELENGTH / 1000
        responses = []
        for command in poke * np.eye(self.mirror.num_actuators):
            self.mirror.actuators = command
            responses.append(self.sense(self.mirror(self.starlight)) - self.reference)
        return hcipy.inverse_tikhonov(np.transpose(responses) / poke, rcond=0.01)

    def _centroids(self, wavefront):
        spots = self.sensor(wavefront).power
        return self._lenslet_means([self.grid.x, self.grid.y], spots)

    def _mean_slopes(self, wavefront):
        # The angle between neighbouring samples is the phase step, free of 2π jumps.
        field = np.asarray(wavefront.electric_field.shaped)
        slopes = []
        for axis in (0, 1):
            ahead = np.roll(field, -1, axis) * field.conj()
            slopes.append(np.angle(ahead + np.roll(ahead, 1, axis)).ravel())
        return self._lenslet_means(slopes, self.aperture)

    def _lenslet_means(self, fields, weights):
        totals = self._sum_by_lenslet(weights)[self.lit]
        return np.concatenate(
            [self._sum_by_lenslet(weights * field)[self.lit] / totals for field in fields]
        )

    def _sum_by_lenslet(self, field):
        return np.bincount(np.asarray(self.lenslets.mla_index), np.asarray(field))
