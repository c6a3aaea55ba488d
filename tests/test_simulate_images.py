"""Simulated images against diffraction theory and the spectrum of the residual wavefront."""

from itertools import product

import numpy as np
import pytest
from scipy.special import j1

from prewhiten.simulate import ao, scenario_settings

STILL_AIR = {"r0": np.inf, "sequences": 1, "frames": 1}


def electrons(area):
    """1000 photons/s/cm²/Å at V = 0, over 880 Å and 0.1 ms, at V = 6, behind a 50/50 splitter."""
    return 1000 * (area * 1e4) * 880 * 1e-4 * 10**-2.4 / 2


def airy_image(size, sampling, position, obscured):
    """The share of the light in each pixel, for an annulus with radii in the ratio `obscured`."""
    nodes, weights = np.polynomial.legendre.leggauss(8)
    rows, columns = (np.add.outer(np.arange(size) - place, nodes / 2) for place in position)
    x = np.pi * np.hypot.outer(rows, columns) / sampling
    amplitude = 2 * (j1(x) - obscured * j1(obscured * x)) / x
    density = np.pi / 4 * amplitude**2 / (1 - obscured**2)  # per (λ/D)²
    return np.einsum("iajb,a,b", density, weights, weights) / (2 * sampling) ** 2


@pytest.mark.parametrize(
    ("size", "sampling", "obscuration"), [(64, 2, 0.5), (33, 3.3, 2), (24, 1, 0)]
)
def test_star_in_still_air_is_an_airy_pattern(size, sampling, obscuration):
    absent, _ = ao(image_size=size, sampling=sampling, obscuration=obscuration, arms=0, **STILL_AIR)
    expected = airy_image(size, sampling, (size // 2, size // 2), obscuration / 5)
    expected *= electrons(np.pi / 4 * (5**2 - obscuration**2))
    np.testing.assert_allclose(absent[0, 0], expected, rtol=0.02)


@pytest.mark.parametrize("offset", [(10, 8), (-3.25, 6.5), (31, -32)])
def test_planet_is_a_shifted_fainter_star_and_does_not_wrap(offset):
    absent, present = ao(planet_offset=offset, contrast=16.74, arms=0, **STILL_AIR)
    expected = airy_image(64, 2, np.add(offset, 32), 0.1)
    expected *= electrons(np.pi / 4 * (5**2 - 0.5**2)) * 10 ** (-0.4 * 16.74)
    np.testing.assert_allclose((present - absent)[0, 0], expected, 0.01, 2e-5 * expected.max())


def test_planet_shares_the_stars_speckles():
    absent, present = ao(sequences=2, frames=6, planet_offset=(10, -8), contrast=5)
    planet = (present - absent)[..., 10:, :-8]
    np.testing.assert_allclose(planet, absent[..., :-10, 8:] / 100, rtol=1e-3, atol=1e-6)


def test_arms_block_their_area_and_throw_spikes_across_themselves():
    bare = ao(arms=0, sampling=16, planet_offset=(0, 0), **STILL_AIR).absent
    braced = ao(arms=3, arm_width=0.1, sampling=16, planet_offset=(0, 0), **STILL_AIR).absent
    open_share = 1 - 3 * 0.1 * (2.5 - 0.25) / (np.pi * (2.5**2 - 0.25**2))
    assert braced.max() / bare.max() == pytest.approx(open_share**2, rel=1e-3)

    image = ao(arms=2, arm_width=0.1, **STILL_AIR).absent[0, 0]  # the arms lie along a row
    assert image[52:, 32].mean() > 10 * image[32, 52:].mean()


def test_photon_budget_of_the_paper():
    absent, present = ao("paper", sequences=4, sampling=1, arms=0)
    # The image, 64 λ/D wide, misses 0.7% to diffraction and 2.5% to the finest turbulence.
    assert absent.sum(axis=(2, 3)).mean() == pytest.approx(0.968 * 34_000, rel=0.01)
    assert (present - absent).sum(axis=(1, 2, 3)).mean() == pytest.approx(0.968 * 0.171, rel=0.01)


def strehl_ratio(scenario, sequences, **settings):
    images = ao(scenario, sequences=sequences, frames=1, **settings).absent
    return images[..., 32, 32].mean() / ao(scenario, **settings | STILL_AIR).absent.max()


@pytest.mark.parametrize(
    ("r0", "lenslets", "wavelength"), [(0.3, 32, 500e-9), (0.132, 32, 500e-9), (0.15, 20, 1.6e-6)]
)
def test_strehl_ratio_follows_marechal(r0, lenslets, wavelength):
    # Fitting error is the Kolmogorov spectrum outside the control band, 0.232 (d/r0)^(5/3), and
    # a Shack-Hartmann sensor's aliasing adds about a third as much again.
    variance = 0.232 * 4 / 3 * (5 / lenslets / r0) ** (5 / 3) * (500e-9 / wavelength) ** 2
    strehl = strehl_ratio("paper", 64, r0=r0, lenslets=lenslets, wavelength=wavelength)
    assert -np.log(strehl) == pytest.approx(variance, rel=0.05)


def test_steady_scenario_has_the_papers_strehl_ratio():
    assert strehl_ratio("steady", 64) == pytest.approx(0.67, abs=0.01)


def residual_spectrum(rows, columns, settings, steps):
    """Fitting, servo lag and aliasing after `steps` steps, each mode's loop run literally."""

    def von_karman(rows, columns):
        squared = rows**2 + columns**2 + settings.outer_scale**-2
        return 0.0229 * settings.r0 ** (-5 / 3) * squared ** (-11 / 6)

    pitch = settings.aperture / settings.lenslets
    spectrum = von_karman(rows, columns)
    controlled = np.maximum(abs(rows), abs(columns)) < 1 / (2 * pitch)
    band = np.array([rows[controlled], columns[controlled]])
    angle = np.radians(settings.wind_direction)
    travel = settings.wind_speed / settings.loop_rate * np.array([np.sin(angle), np.cos(angle)])

    def slopes(mode):
        return mode * np.sinc(pitch * mode).prod(axis=0)

    spectrum[controlled] = 0
    for order in product(range(-2, 3), repeat=2):
        mode = band + np.array(order)[:, None] / pitch
        sensed = (slopes(mode) * slopes(band)).sum(axis=0) / (slopes(band) ** 2).sum(axis=0)
        turn, blur = np.exp(-2j * np.pi * (travel @ mode)), np.sinc(travel @ mode)
        ripple, mirror = 1, 0
        for _ in range(steps):
            mirror = mirror + settings.gain * (blur * sensed * ripple - mirror)
            ripple = ripple * turn
        error = ripple - mirror if order == (0, 0) else mirror
        spectrum[controlled] += von_karman(*mode) * abs(error) ** 2
    return spectrum


def long_exposure(settings, steps):
    """The mean image: the telescope's transfer function times exp(-structure function / 2)."""
    across, side = 192, 768  # samples; the image is then sampled at λ/4D
    spacing = settings.aperture / across
    index = np.fft.fftfreq(side, 1 / side)
    radius = np.hypot.outer(index, index) * spacing
    pupil = (settings.obscuration / 2 < radius) & (radius < settings.aperture / 2)
    transfer = np.fft.ifft2(abs(np.fft.fft2(pupil)) ** 2).real / pupil.sum()

    frequencies = (index + 0.5) / (side * spacing)  # half a cell off, to miss the pole at zero
    spectrum = residual_spectrum(
        *np.meshgrid(frequencies, frequencies, indexing="ij"), settings, steps
    )
    half_cell = np.exp(-1j * np.pi * np.add.outer(index, index) / side)
    covariance = (np.fft.fft2(spectrum) * half_cell).real / (side * spacing) ** 2
    transfer *= np.exp(covariance - covariance[0, 0])

    pixel = np.sinc(index / (2 * across)) / (2 * across)
    image = np.fft.fftshift(np.fft.fft2(transfer * np.outer(pixel, pixel)).real)
    centre = slice(side // 2 - 64, side // 2 + 64, 2)
    return image[centre, centre] * electrons(pupil.sum() * spacing**2)


@pytest.mark.parametrize(
    ("changes", "frame"),
    [
        pytest.param({"r0": 0.132}, 0, id="aliasing"),
        pytest.param({"lenslets": 24}, 0, id="fitting"),
        pytest.param({"wind_speed": 15, "wind_direction": 30}, 0, id="servo lag"),
        pytest.param({"settled": False, "steps_per_frame": 4, "outer_scale": 8}, 1, id="transient"),
    ],
)
def test_halo_follows_the_residual_spectrum(changes, frame):
    changes = changes | {"arms": 0, "scintillation": False, "frames": frame + 1}
    settings = scenario_settings("paper", **changes)
    image = ao("paper", sequences=400, **changes).absent[:, frame].mean(axis=0)
    expected = long_exposure(settings, 60 if settings.settled else frame * settings.steps_per_frame)

    offsets = (np.indices((64, 64)) - 32) / 2  # λ/D
    rings = np.digitize(np.hypot(*offsets), [4, 8, 12, 16])
    sectors = np.arctan2(*offsets) % np.pi // (np.pi / 3)
    for ring, sector in product(range(1, 5), range(3)):
        zone = (rings == ring) & (sectors == sector)
        assert image[zone].mean() == pytest.approx(expected[zone].mean(), rel=0.07)


def test_long_exposure_is_the_sum_of_the_loop_steps_that_it_covers():
    steps = ao(sequences=1, frames=12, exposure=1e-3).absent[0].reshape(3, 4, 64, 64)
    frames = ao(sequences=1, frames=3, steps_per_frame=4, exposure=2.5e-3).absent[0]
    np.testing.assert_allclose(frames, steps[:, 0] + steps[:, 1] + steps[:, 2] / 2, rtol=1e-3)
