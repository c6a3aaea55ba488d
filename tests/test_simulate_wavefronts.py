"""Simulated wavefronts against the theory of turbulence and of the integrator."""

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.special import gamma, kv

from prewhiten.parallel import single_threaded_blas
from prewhiten.simulate import AoSettings
from prewhiten.simulate.telescope import Pupil
from prewhiten.simulate.turbulence import fresnel_factors, variance_beyond
from prewhiten.simulate.wavefronts import Wavefronts

OPEN_LOOP = {"gain": 0, "settled": False}


def screens(draws, steps=(0,), **changes):
    """Phases and log-amplitudes, each (draws, steps, side, side), and their spacing in metres."""
    settings = AoSettings(**changes)
    pupil = Pupil(settings)
    wavefronts = Wavefronts(settings, pupil)
    rng = np.random.default_rng(1)
    with single_threaded_blas():
        drawn = [wavefronts.screens(wavefronts.draw(rng), np.array(steps)) for _ in range(draws)]
    phase, log_amplitude = np.array(drawn, np.float64).swapaxes(0, 1)
    return phase, log_amplitude, pupil.spacing


def structure_function(distance, r0, outer_scale):
    if np.isinf(outer_scale):
        return 6.88 * (distance / r0) ** (5 / 3)
    x = 2 * np.pi * distance / outer_scale
    correlation = 2 ** (1 / 6) / gamma(5 / 6) * x ** (5 / 6) * kv(5 / 6, x)
    return 0.1726 * (outer_scale / r0) ** (5 / 3) * (1 - correlation)


@pytest.mark.parametrize("outer_scale", [np.inf, 10.0])
def test_open_loop_has_the_structure_function_of_theory(outer_scale):
    phase, _, spacing = screens(1500, outer_scale=outer_scale, **OPEN_LOOP)
    for lag in (2, 8, 32, 64):  # up to the whole aperture
        down = np.mean((phase[..., lag:, :] - phase[..., :-lag, :]) ** 2)
        across = np.mean((phase[..., lag:] - phase[..., :-lag]) ** 2)
        expected = structure_function(lag * spacing, 0.3, outer_scale)
        assert [down, across] == pytest.approx([expected, expected], rel=0.07)


def test_variance_beyond_the_control_band_is_the_fitting_error():
    assert variance_beyond(1 / (2 * 0.2), AoSettings(r0=0.1)) == pytest.approx(
        0.232 * 2 ** (5 / 3), rel=0.005
    )


@pytest.mark.parametrize(("direction", "shift"), [(0, (0, 3)), (90, (3, 0)), (180, (0, -3))])
def test_frozen_flow_carries_both_screens_downwind(direction, shift):
    one_sample_a_step = 5 / 64 * 1000
    *both, _ = screens(
        1, (0, 3), wind_speed=one_sample_a_step, wind_direction=direction, **OPEN_LOOP
    )
    for ((before, after),) in both:
        moved = np.roll(before, shift, axis=(0, 1))
        np.testing.assert_allclose(after[3:-3, 3:-3], moved[3:-3, 3:-3], atol=1e-3 * before.std())


def test_wind_does_not_bring_the_same_air_back():
    _, log_amplitude, _ = screens(8, range(100), frames=100, wind_speed=100)  # two apertures
    ripples = log_amplitude - log_amplitude.mean()
    correlation = np.mean(ripples[:, :1] * ripples, axis=(0, 2, 3)) / ripples.var()
    assert abs(correlation[10:]).max() < 0.05


@pytest.mark.parametrize("gain", [0.1, 0.3, 1.0, 1.5])
def test_without_wind_the_error_decays_geometrically_from_the_open_loop(gain):
    still = {"wind_speed": 0, "outer_scale": 25}
    start = screens(1, **OPEN_LOOP, **still)[0][0, 0]
    end = screens(1, gain=gain, settled=True, **still)[0][0, 0]
    settling = screens(1, range(12), gain=gain, settled=False, **still)[0][0]
    decay = (1 - gain) ** np.arange(12)
    assert start.std() > 10 * end.std()
    np.testing.assert_allclose(settling, end + decay[:, None, None] * (start - end), atol=1e-3)


def rytov_variance(r0, wavelength, top):
    """A plane wave's log-amplitude variance, 0.563 k^(7/6) ∫ Cn² h^(5/6) dh."""

    def moment(power):
        def integrand(h):
            high = 8.16e-54 * h**10 * np.exp(-h / 1000)
            return (high + 3.02e-17 * np.exp(-h / 1500) + 1.9e-15 * np.exp(-h / 100)) * h**power

        return quad(integrand, 0, top, points=[500], epsabs=0)[0]

    strength = r0 ** (-5 / 3) / (0.423 * (2 * np.pi / 500e-9) ** 2)  # ∫ Cn² dh
    return 0.563 * (2 * np.pi / wavelength) ** (7 / 6) * strength * moment(5 / 6) / moment(0)


@pytest.mark.parametrize(("wavelength", "top"), [(500e-9, 24e3), (1e-6, 8e3)])
def test_scintillation_has_the_rytov_variance(wavelength, top):
    # A small telescope, so that its grid resolves the Fresnel scale.
    _, log_amplitude, _ = screens(
        300, aperture=0.25, obscuration=0, wavelength=wavelength, turbulence_height=top
    )
    assert log_amplitude.var() == pytest.approx(rytov_variance(0.3, wavelength, top), rel=0.05)


def test_scintillation_moves_light_about_and_adds_none():
    twinkling = np.exp(2 * screens(100)[1])
    even = np.exp(2 * screens(1, scintillation=False)[1])
    assert twinkling.std() > 0.05
    assert np.ptp(even) == 0
    assert twinkling.mean() == pytest.approx(even.mean(), rel=5e-4)


def test_phase_and_log_amplitude_are_correlated_as_in_rytov_theory():
    # With x = πλhf², ∫ x^(-11/6) sin x cos x dx / ∫ x^(-11/6) sin² x dx = tan(5π/12) at any height.
    frequency = np.geomspace(1e-9, 1e4, 20_000)
    phase, correlated, independent = fresnel_factors(frequency**2, AoSettings())
    weights = frequency ** (-5 / 3)  # Φ f df on a logarithmic grid
    ratio = weights @ (phase * correlated) / (weights @ (correlated**2 + independent**2))
    assert ratio == pytest.approx(np.tan(5 * np.pi / 12), rel=0.01)
