"""What `simulate.ao` promises its callers: shapes, seeds, refusals and interruption."""

import dataclasses
import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

from prewhiten.errors import InputError
from prewhiten.simulate import SCENARIOS, AoSettings, ao, ct


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_ensembles_are_plain_arrays_of_expected_counts(scenario):
    absent, present = ao(scenario, sequences=2)
    for ensemble in (absent, present):
        assert ensemble.shape == (2, 25, 64, 64)
        assert ensemble.dtype == np.float64
        assert ensemble.flags.c_contiguous
    assert absent.min() >= 0
    planet = (present - absent).sum(axis=(0, 1))
    assert planet.min() >= 0
    assert np.unravel_index(planet.argmax(), planet.shape) == SCENARIOS[scenario].planet_position


def test_the_default_scenario_starts_blurred_and_ends_sharp():
    peaks = ao(sequences=8).absent[..., 32, 32].mean(axis=0)
    assert peaks[-1] > 30 * peaks[0]


def test_a_sequence_depends_only_on_its_seed_and_index():
    few = ao(sequences=3, frames=2, seed=7, threads=1)
    many = ao(sequences=100, frames=2, seed=7, threads=3)
    np.testing.assert_array_equal(few.absent, many.absent[:3])
    np.testing.assert_array_equal(few.present, many.present[:3])


def test_the_planet_does_not_change_the_star():
    moved = ao(sequences=1, frames=2, planet_offset=(-30, 2.5), contrast=3)
    np.testing.assert_array_equal(moved.absent, ao(sequences=1, frames=2).absent)


def test_speckles_are_independent_between_sequences_and_between_seeds():
    images = np.concatenate([ao("steady", sequences=40, frames=1, seed=s).absent for s in (0, 1)])
    speckles = (images / images.mean(axis=0) - 1).reshape(80, -1)
    correlations = np.corrcoef(speckles)[np.triu_indices(80, 1)]
    assert abs(correlations).max() < 0.25


@pytest.mark.parametrize(
    "changes",
    [
        {"image_size": 2, "planet_offset": (0, -1)},
        {"lenslets": 2},
        {"lenslets": 45},
        {"gain": 0, "wind_speed": 0},
        {"gain": 1.99},
        {"aperture": 0.1, "obscuration": 0.09},
        {"exposure": 1e-9, "loop_rate": 1},
    ],
    ids=str,
)
def test_extreme_settings_give_finite_images(changes):
    absent, present = ao(sequences=1, frames=2, **changes)
    assert np.isfinite(present).all()
    assert 0 < absent.sum() < present.sum()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"scenario": "windy"}, "no scenario 'windy'; choose from paper, steady, settling"),
        ({"wind": 3}, "no setting 'wind'; choose from aperture, .*wind_speed"),
        ({"sequences": 0}, "sequences is 0; give a whole number, 1 or more"),
        ({"sequences": 2.0}, "sequences is 2.0"),
        ({"seed": -1}, "seed is -1"),
        ({"threads": 0}, "threads is 0"),
        ({"r0": 0}, "r0 is 0; give a number from 0.001"),
        ({"r0": np.nan}, "r0 is nan"),
        ({"r0": "0.3"}, "r0 is '0.3'"),
        ({"wavelength": 500}, "wavelength is 500; .* in metres"),
        ({"frames": 2.5}, "frames is 2.5; give a whole number"),
        ({"frames": True}, "frames is True"),
        ({"settled": "no"}, "settled is 'no'; give True or False"),
        ({"gain": 2}, "gain is 2; give a number from 0 to 1.99"),
        ({"gain": 0, "settled": True}, "never settles"),
        ({"obscuration": 5}, "obscuration of at most 4.5"),
        ({"arm_width": 2}, "hide most"),
        ({"exposure": 0.0025}, "raise steps_per_frame to 3"),
        ({"planet_offset": 3}, "planet_offset is 3; give two numbers"),
        ({"planet_offset": (0, 32)}, "offsets from -32 to 31"),
        ({"planet_offset": (np.nan, 0)}, "outside an image"),
        ({"sequences": 10**12}, "is free; lower sequences"),
        ({"frames": 10**4, "steps_per_frame": 10**4}, "too many"),
        ({"image_size": 1024}, "1024 samples across the pupil.*lower image_size"),
        ({"r0": 0.001}, "samples across the pupil.*raise r0"),
        ({"steps_per_frame": 10**4}, "The wind moves 312 m.*lower wind_speed"),
    ],
    ids=str,
)
def test_bad_input_is_refused_with_a_remedy(arguments, message):
    with pytest.raises(InputError, match=message):
        ao(**{"sequences": 1} | arguments)


def test_settings_are_stored_as_their_declared_types():
    settings = AoSettings(
        aperture=8, frames=np.int64(3), settled=np.False_, planet_offset=np.array([1, 2])
    )
    assert settings == AoSettings(aperture=8.0, frames=3, settled=False, planet_offset=(1.0, 2.0))
    for field in dataclasses.fields(settings):
        declared = tuple if field.type == tuple[float, float] else field.type
        assert type(getattr(settings, field.name)) is declared


def test_importing_the_simulator_does_not_import_scipy():
    check = "import sys, prewhiten.simulate; sys.exit('scipy' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True, timeout=60)


def test_ctrl_c_stops_it_in_the_middle_of_a_sequence():
    ao(sequences=1, frames=1)  # so that the interrupt does not land in an import
    long_sequences = {"frames": 1, "steps_per_frame": 50_000, "exposure": 50, "wind_speed": 0}
    timer = threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT))
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it
    started = time.monotonic()
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            ao(sequences=8, threads=2, **long_sequences)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, handler)
    assert time.monotonic() - started < 1.3


def test_ct_scans_have_their_stated_noise_and_inserts():
    (absent, present), (smooth, _) = (ct(scans=200, kernel=k) for k in ("sharp", "smooth"))
    assert absent.std() == pytest.approx(22, rel=0.01)
    assert (present - absent)[:, 93:100, 93:100].mean() == pytest.approx(3, abs=0.6)
    assert np.corrcoef(absent.ravel(), smooth.ravel())[0, 1] > 0.4  # the same raw data
    assert abs(np.corrcoef(absent.ravel(), present.ravel())[0, 1]) < 0.01
