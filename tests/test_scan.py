"""Scanning, against dense algebra, against injected sources, and on a real planet."""

import re
from functools import cache

import numpy as np
import pytest
from astropy.io import fits
from scipy import ndimage, stats

import prewhiten
from prewhiten import InputError, inject, scan
from prewhiten.io.tables import read_numbers
from prewhiten.parallel import local_team
from prewhiten.scanning.cube import Cube
from prewhiten.scanning.psf import Psf
from prewhiten.scanning.sky import Sky
from prewhiten.scanning.trained import TrainedDetector

ANGLES = np.linspace(-20, 50, 30)
STAR = (32, 32)


@cache
def observation(pupil=16, seed=0, frames=30):
    """A star through drifting aberrations, with noise; and its PSF, 64 / pupil pixels wide."""
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[:64, :64] - 31.5
    aperture = np.hypot(y, x) < pupil / 2
    steps = ndimage.gaussian_filter(rng.normal(size=(frames, 64, 64)), (0, 1, 1))
    phase = 0.8 * steps[0] + 0.8 * np.cumsum(steps, axis=0) / np.sqrt(frames) + 0.1 * steps
    fields = np.concatenate([aperture * np.exp(1j * phase), [aperture]])
    images = np.fft.fftshift(np.abs(np.fft.fft2(fields)) ** 2, axes=(1, 2))
    images *= 3e6 / images[-1].sum()
    return rng.poisson(images[:-1] + 50).astype(float), images[-1, 17:48, 17:48]


def run(cube, psf, **options):
    return scan(cube, psf, **({"angles": ANGLES, "center": STAR} | options))


@cache
def planted():
    """Two planets, 20 and 8 times the noise."""
    cube, psf = observation()
    error = run(cube, psf).error
    planets = [(44.3, 40.6, 20 * error[44, 41]), (20.8, 14.2, 8 * error[21, 14])]
    return inject(cube, psf, planets, angles=ANGLES, center=STAR), psf, planets


def assert_found(result, planets, shift=(0, 0)):
    for found, (row, column, flux) in zip(result.candidates, planets, strict=False):
        assert found.false_alarm < 0.01
        assert np.hypot(found.row - row - shift[0], found.column - column - shift[1]) < 1
        assert abs(found.flux - flux) < 3.5 * found.flux_error
    assert len(result.candidates) >= len(planets)


def radii(shape, center):
    return np.hypot(*(np.indices(shape) - np.reshape(center, (2, 1, 1))))


class TestSources:
    def test_planets_are_found_and_nothing_else(self):
        cube, psf, planets = planted()
        result = scan(cube, psf, angles=ANGLES)
        assert result.center == pytest.approx(STAR, abs=0.25)
        assert_found(result, planets)
        assert all(one.false_alarm > 0.01 for one in result.candidates[2:])
        assert np.unravel_index(result.snr.argmax(), (64, 64)) == (44, 41)
        assert result.cautions == []

    @pytest.mark.parametrize("pupil", [11, 16, 28])
    def test_errors_are_true_at_any_psf_width(self, pupil, rng):
        pulls = []
        for seed in range(10):
            cube, psf = observation(pupil, seed)
            error, turn = run(cube, psf).error, np.exp(2j * np.pi * rng.uniform())
            places = np.array([14, -20, 25j]) * turn + 32 + 32j
            planets = [(z.imag, z.real, 9 * error[round(z.imag), round(z.real)]) for z in places]
            found = run(inject(cube, psf, planets, angles=ANGLES, center=STAR), psf).candidates
            for row, column, flux in planets:
                one = min(found, key=lambda c: np.hypot(c.row - row, c.column - column))
                misses = one.flux - flux, one.row - row, one.column - column
                pulls.append(np.divide(misses, (one.flux_error, *[one.position_error] * 2)))
        assert np.abs(np.mean(pulls, axis=0)).max() < 0.6
        assert np.std(pulls, axis=0) == pytest.approx([1.1, 1.2, 1.2], abs=0.4)

    def test_a_source_too_faint_to_remove_keeps_its_flux(self):
        cube, psf = observation()
        plain, ring = run(cube, psf), [(32, 50), (50, 32), (32, 14), (14, 32)]
        shares = []
        for place in ring:
            flux = 2 * plain.error[place]
            risen = run(inject(cube, psf, (*place, flux), angles=ANGLES, center=STAR), psf)
            shares.append((risen.flux - plain.flux)[place] / flux)
        assert np.mean(shares) == pytest.approx(1, abs=0.1)

    def test_a_very_bright_companion_leaves_no_ghosts(self):
        cube, psf, planets = planted()
        companion = (15.4, 45.7, 100 * planets[0][2])
        result = run(inject(cube, psf, companion, angles=ANGLES, center=STAR), psf)
        assert_found(result, [companion, *planets])
        assert all(one.false_alarm > 0.01 for one in result.candidates[3:])

    def test_a_bright_companion_does_not_pull_the_centre(self):
        cube, psf = observation()
        cube = inject(cube, psf, (32, 42, 0.1), angles=ANGLES, center=STAR)
        assert scan(cube, psf, angles=ANGLES).center == pytest.approx(STAR, abs=0.25)

    @pytest.mark.parametrize("flaw", ["too wide", "noisy"])
    def test_a_wrong_psf_leaves_no_ghosts_and_keeps_a_neighbour(self, flaw, rng):
        cube, psf = observation()
        error = run(cube, psf).error
        planets = [(15.4, 45.7, 300 * error[15, 46]), (22, 38, 12 * error[22, 38])]
        given = {
            "too wide": ndimage.gaussian_filter(psf, 1),
            "noisy": rng.normal(psf, psf.max() / 30),
        }
        result = run(inject(cube, psf, planets, angles=ANGLES, center=STAR), given[flaw])
        sure = [(one.row, one.column) for one in result.candidates if one.false_alarm < 0.01]
        np.testing.assert_allclose(sure, np.array(planets)[:, :2], atol=1)

    def test_many_shuffled_frames_do_not_beat_white_noise(self, rng):
        psf, angles = observation()[1], rng.permutation(np.linspace(-20, 50, 600))
        result = run(rng.normal(size=(600, 48, 48)), psf, angles=angles, center=(24, 24))
        assert result.method["frames_used"] < 220
        assert 1 < np.nanmedian(result.error) * np.sqrt(600 * np.sum(psf**2)) < 2

    def test_with_no_source_the_map_is_unit_noise_and_alarms_are_rare(self):
        results = [run(*observation(16, seed)) for seed in range(10)]
        distance = radii((64, 64), STAR)
        for ring in range(10, 30, 4):
            spreads = [one.snr[np.abs(distance - ring) < 2].std() for one in results]
            assert 0.9 < np.median(spreads) < 1.1
        assert min(one.candidates[0].false_alarm for one in results) > 0.01

    def test_the_contrast_curve_agrees_with_injection(self):
        cube, psf = observation()
        plain, ratios = run(cube, psf), []
        for row, column in [(32, 44), (50, 32), (32, 8)]:
            (at,) = np.flatnonzero(plain.contrast.separation == np.hypot(row - 32, column - 32))
            planet = row, column, plain.contrast.limit[at]
            risen = run(inject(cube, psf, planet, angles=ANGLES, center=STAR), psf)
            ratios.append((risen.snr - plain.snr)[row, column] / plain.contrast.threshold[at])
        assert ratios == pytest.approx([1, 1, 1], abs=0.2)
        others = 2 * np.pi * plain.contrast.separation / plain.fwhm - 1
        student = stats.t.isf(stats.norm.sf(5), others - 1) * np.sqrt(1 + 1 / others)
        assert plain.contrast.threshold == pytest.approx(student)

    def test_units_and_angles(self):
        cube, psf, _ = planted()
        plain = run(cube, psf).candidates[0]
        result = run(cube, 1e-9 * psf, pixel_scale=25, star_flux=1e9, north_offset=90)
        best = result.candidates[0]
        assert (result.separation_unit, result.flux_unit) == ("arcsec", "star")
        assert plain.angle == pytest.approx(360 - np.degrees(np.arctan2(8.6, 12.3)), abs=1)
        expected = (plain.angle + 90) % 360, plain.separation / 40, plain.flux
        assert (best.angle, best.separation, best.flux) == pytest.approx(expected, rel=0.01)

    def test_a_still_source_without_angles(self, rng):
        _, psf = observation()
        cube = inject(rng.normal(100, 5, (12, 50, 60)), psf, (12.5, 40.2, 3e-5))
        assert_found(scan(cube, psf, center=(25, 30)), [(12.5, 40.2, 3e-5)])

    def test_without_angles_a_hot_pixel_is_no_source_and_errors_are_true(self, rng):
        _, psf = observation()
        noise = rng.normal(100, 5, (12, 50, 60))
        plain = scan(noise, psf, center=(25, 30))
        cube = inject(noise, psf, (12, 40, 12 * plain.error[12, 40]))
        cube[:, 35, 15] += 200
        found = scan(cube, psf, center=(25, 30))
        assert (found.snr - plain.snr)[12, 40] == pytest.approx(12, rel=0.2)
        assert all(one.false_alarm > 0.01 for one in found.candidates[1:])

    def test_a_long_sequence_is_averaged(self):
        (cube, psf), angles = observation(frames=450), np.linspace(-20, 50, 450)
        planet = 44.3, 40.6, planted()[2][0][2]
        result = run(inject(cube, psf, planet, angles=angles, center=STAR), psf, angles=angles)
        assert result.method["frames_used"] == 150
        assert_found(result, [planet])

    def test_our_own_simulator_needs_no_tuning(self, rng):
        absent, _ = prewhiten.simulate.ao("steady", sequences=30, frames=2)
        cube, psf = rng.poisson(absent.sum(axis=1) * 30), absent.mean(axis=(0, 1))
        planet = 45.2, 20.4, 10 * scan(cube, psf, angles=ANGLES).error[45, 20]
        assert_found(scan(inject(cube, psf, planet, angles=ANGLES), psf, angles=ANGLES), [planet])


class TestTrained:
    @pytest.mark.parametrize("frames", [(), (3,)])
    def test_maps_against_dense_algebra(self, rng, frames):
        psf = np.outer([0, 1, 3, 1, 0], [0, 1, 3, 1, 0]).astype(float)
        train = rng.uniform(5, 50, (7, *frames, 9, 10))
        cube, sky = rng.uniform(5, 50, (3, 9, 10)), Sky((9, 10), (4, 4), np.zeros(3))
        detector = TrainedDetector(local_team(1, None), sky, Psf.read(psf), train, 2.0)
        maps = detector(Cube.read(cube))

        flat = train.reshape(7, -1)
        covariance = np.diag(4 + flat.mean(axis=0)) + np.cov(flat.T)
        covariance = covariance if frames else np.kron(np.eye(3), covariance)
        unknown_levels = 1e7 * np.kron(np.eye(3), np.ones((90, 90)))
        inverse = np.linalg.inv(covariance + unknown_levels)
        for row, column in [(0, 0), (4, 5), (8, 3)]:
            s = np.tile(np.pad(psf, 9)[11 - row :, 11 - column :][:9, :10].ravel(), 3)
            expected = s @ inverse @ (cube - train.mean(axis=0)).ravel(), s @ inverse @ s
            found = maps.match[row, column], maps.response[row, column]
            assert found == pytest.approx(expected, rel=1e-5)

    @pytest.mark.parametrize("angles", [None, np.array([0, 15, 30, 45])])
    def test_a_planet_is_found(self, angles):
        (cube, psf), *others = (observation(16, seed, 4) for seed in range(80))
        options = {"angles": angles, "train": [one for one, _ in others]}
        empty = run(cube, psf, **options)
        assert empty.candidates[0].false_alarm > 0.01  # though a still speckle reaches S/N 6
        struck = cube.copy()
        struck[2, 50, 12:15] += 1e4
        assert run(struck, psf, **options).candidates[0].false_alarm > 0.01
        planet = 20.3, 40.6, 20 * empty.error[20, 41]
        planted_cube = inject(cube, psf, planet, angles=angles, center=STAR)
        result = run(planted_cube, psf, **options)
        assert_found(result, [planet])
        assert result.cautions == []

    def test_speckles_that_last_are_no_sources_to_single_training_frames(self):
        train = [observation(16, seed, 4)[0][seed % 4] for seed in range(8, 80)]
        results = [run(*observation(16, seed, 4), angles=None, train=train) for seed in range(8)]
        assert max(one.candidates[0].snr for one in results) > 8
        assert min(one.candidates[0].false_alarm for one in results) > 0.001
        for one in results:
            assert (np.diff([found.false_alarm for found in one.candidates]) >= 0).all()

    def test_training_on_white_noise(self, rng):
        psf, planet = observation()[1], (20, 41, 3e-5)
        cube, *train = rng.normal(size=(21, 3, 48, 48))
        cube = inject(cube, psf, planet)
        cube[1] = 0
        assert_found(scan(cube, psf, train=train, center=(24, 24)), [planet])

    def test_a_cube_unlike_the_training_cases_is_noticed(self):
        (cube, psf), *others = (observation(16, seed, 4) for seed in range(40))
        result = run(10 * cube, psf, angles=None, train=[one for one, _ in others])
        assert "unit, exposure" in result.cautions[0]

    @pytest.mark.parametrize("frames", [slice(None), 0])
    def test_the_sky_level_does_not_matter(self, frames):
        (cube, psf), *others = (observation(16, seed, 4) for seed in range(40))
        cube = np.where(radii((64, 64), (10, 50)) < 3, np.nan, cube)
        options = {"angles": [0, 15, 30, 45], "train": [one[frames] for one, _ in others]}
        sky = np.reshape([300, -50, 1e4, 0], (4, 1, 1))
        plain, raised = (run(one, psf, **options) for one in (cube, cube + sky))
        assert np.abs(raised.snr - plain.snr).max() < 1e-3
        assert raised.cautions == plain.cautions


class TestRealFiles:
    def test_undefined_and_masked_pixels(self, rng):
        cube, psf, planets = planted()
        holed = np.where(rng.uniform(size=cube.shape) < 0.002, np.nan, cube)
        holed[:, radii((64, 64), STAR) < 4], holed[:, :, :3], holed[7] = np.nan, np.inf, np.nan
        result = scan(holed, psf, angles=ANGLES)
        assert result.center == pytest.approx(STAR, abs=0.3)
        assert_found(result, planets)
        masked = scan(np.ma.masked_invalid(holed), psf, angles=ANGLES)
        assert np.array_equal(masked.snr, result.snr)

    @pytest.mark.parametrize(("top", "left"), [(1, 1), (6, 0)])
    def test_other_sizes_with_the_star_off_centre(self, top, left):
        cube, psf, planets = planted()
        result = scan(cube[:, top:, left:], psf, angles=ANGLES)
        assert result.center == pytest.approx((32 - top, 32 - left), abs=0.2)
        assert_found(result, planets, (-top, -left))

    def test_a_psf_that_is_off_centre(self):
        cube, psf, planets = planted()
        moved = np.fft.ifft2(ndimage.fourier_shift(np.fft.fft2(np.pad(psf, (0, 9))), (2.5, 0.3)))
        assert_found(run(cube, moved.real), planets)

    @pytest.mark.parametrize("flaw", ["pedestal", "noise", "hot pixel"])
    def test_a_flawed_psf_keeps_the_flux(self, flaw, rng):
        cube, psf, planets = planted()
        flaws = {
            "pedestal": 2,
            "noise": rng.normal(0, 0.02, psf.shape),
            "hot pixel": 20 * (radii(psf.shape, (4, 6)) == 0),
        }
        assert_found(run(cube, psf + psf.max() * flaws[flaw]), planets)

    def test_a_psf_that_is_cut_short_is_noticed(self):
        cube, psf, _ = planted()
        assert "larger image" in run(cube, psf[13:]).cautions[0]

    @pytest.mark.parametrize("value", [0, np.nan])
    def test_blank_frames_are_left_out(self, value):
        cube, psf, _ = planted()
        result = run(np.where(np.arange(30)[:, None, None] < 12, value, cube), psf)
        assert np.array_equal(result.snr, run(cube[12:], psf, angles=ANGLES[12:]).snr)
        assert "blank" in result.cautions[0]

    def test_dead_columns_are_like_masked_ones(self):
        cube, psf, _ = planted()
        dead, masked = (
            scan(np.where(np.isin(range(64), [28, 43]), value, cube), psf, angles=ANGLES)
            for value in (0, np.nan)
        )
        assert np.abs(dead.snr - masked.snr).max() < 0.01

    def test_with_no_star_the_middle_is_the_centre(self, rng):
        psf, planet = observation()[1], (45, 40, 1e-5)
        cube = inject(rng.normal(size=(30, 65, 65)), psf, planet, angles=ANGLES)
        result = scan(cube, psf, angles=ANGLES)
        assert result.center == STAR
        assert "give the centre" in result.cautions[0]
        assert_found(result, [planet])

    def test_a_cube_less_its_mean_still_shows_the_star(self):
        cube, psf, _ = planted()
        result = scan((cube - cube.mean(axis=0))[:, 6:], psf, angles=ANGLES)
        assert result.center == pytest.approx((26, 32), abs=0.5)

    def test_a_noiseless_cube_gets_a_message(self):
        def noiseless(psf):
            cube = inject(np.zeros((30, 64, 64)), psf, (45, 40, 3), angles=ANGLES, center=STAR)
            return run(cube, psf)

        assert "Add noise" in noiseless(observation()[1]).cautions[0]
        with pytest.raises(InputError, match="Add noise"):
            noiseless(np.exp(-(radii((41, 41), (20, 20)) ** 2) / 6))

    def test_files_as_instruments_write_them(self, tmp_path):
        cube, psf, _ = planted()
        counts = np.rint(cube / 4).astype(np.uint16)
        fits.HDUList([fits.PrimaryHDU(), fits.ImageHDU(counts)]).writeto(tmp_path / "cube.fits")
        wrapped = (ANGLES + 170 + 180) % 360 - 180
        fits.writeto(tmp_path / "column.fits", wrapped[:, None])
        fits.writeto(tmp_path / "row.fits", wrapped[None])
        np.savetxt(tmp_path / "angles.txt", wrapped, header="parallactic angle")
        expected = run(counts, psf, angles=ANGLES + 170).snr
        for name in ("column.fits", "row.fits", "angles.txt"):
            found = run(tmp_path / "cube.fits", psf, angles=tmp_path / name).snr
            assert np.abs(found - expected).max() < 0.01

    def test_the_least_memory_gives_the_same_map(self, tmp_path):
        (cube, psf), angles = observation(frames=150), np.linspace(-20, 50, 150)
        np.save(path := tmp_path / "cube.npy", cube)
        with pytest.raises(InputError, match="needs at least") as refusal:
            run(path, psf, angles=angles, memory="1M")
        least = re.search(r"at least (\d+M)", str(refusal.value))[1]
        bounded, free = (run(path, psf, angles=angles, memory=size) for size in (least, None))
        assert np.abs(bounded.snr - free.snr).max() < 1e-3

    @pytest.mark.parametrize("unit", [1e-40, 1e40])
    def test_the_unit_does_not_matter(self, unit):
        cube, psf, _ = planted()
        assert np.abs(run((cube + 1e6) * unit, psf).snr - run(cube, psf).snr).max() < 0.01

    def test_angles_of_the_wrong_sign_are_noticed(self):
        cube, psf, _ = planted()
        assert "wrong sign" in run(cube, psf, angles=-ANGLES).cautions[0]

    @pytest.mark.parametrize(
        ("change", "message"),
        [
            ({"angles": np.radians(ANGLES)}, "looks like radians"),
            ({"angles": 100 + ANGLES / 50}, "too little rotation"),
            ({"angles": np.full(30, 40.0)}, "too little rotation"),
            ({"angles": ANGLES[1:]}, "one angle for each frame"),
            ({"center": (70, 3)}, "within the 64 x 64 frame"),
            ({"pixel_scale": 0}, "above 0"),
            ({"read_noise": 1}, "describes training cases"),
            ({"train": np.ones((5, 3, 64, 64))}, "Train on sequences of that shape"),
            ({"psf": np.zeros((9, 9))}, "no bright core"),
            ({"psf": np.ones((2, 9, 9))}, "one image of a point source"),
            ({"cube": np.ones((30, 64, 64))}, "all alike"),
            ({"cube": np.full((30, 64, 64), np.nan), "center": None}, "no defined pixels"),
            ({"cube": np.ones((2, 30, 64, 64))}, "give one sequence"),
            ({"cube": np.ones((30, 9, 9))}, "at least 4 widths"),
            ({"cube": np.ones((64, 64)), "angles": None}, "takes 3 to"),
        ],
    )
    def test_refusals(self, change, message):
        cube, psf = observation()
        with pytest.raises(InputError, match=message):
            run(**({"cube": cube, "psf": psf} | change))

    @pytest.mark.parametrize(
        "text",
        [
            "-1.5\n20\n3e1\n",
            "\ufeff# angles\r\nangle\r\n-1,5\r\n\r\n20\r\n30\r\n",
            "-1.5, 20, 30",
            "-1.5,20,30,\n",
            " -1.5  20\t30 ",
            "-1,5;20;30",
            "-1,5 20,0 30,0",
            "[-1.5, 20, 30]",
            'PA (deg)\n"-1,5"\n"20"\n"30"',
        ],
    )
    def test_angles_as_people_type_them(self, tmp_path, text):
        (tmp_path / "a.txt").write_text(text, "utf-8", newline="")
        assert read_numbers(tmp_path / "a.txt").tolist() == [-1.5, 20, 30]

    @pytest.mark.parametrize(
        "text",
        [
            "0 1.5\n1 2.5\n",
            "0,1.5\n1,2.5\n",
            "1\nnan\n",
            "nan\n1\n",
            "1\nx\n",
            "0,15\n1,25\n2,31\n",
        ],
    )
    def test_text_that_is_not_one_list(self, tmp_path, text):
        (tmp_path / "a.txt").write_text(text)
        with pytest.raises(InputError, match="one column"):
            read_numbers(tmp_path / "a.txt")


def test_frames_turn_as_scipy_turns_them(rng):
    frames, sky = rng.normal(size=(2, 40, 31)), Sky((40, 31), (17.3, 14.5), np.array([0.4, -2.0]))
    total, expected = np.zeros((2, 40, 31))
    sky.add_aligned(local_team(3, None).engine, frames, slice(None), total)
    for row, column in np.ndindex(40, 31):
        for frame, place in zip(frames, sky.places(row, column), strict=True):
            expected[row, column] += ndimage.map_coordinates(frame, place[:, None], order=1)[0]
    assert np.abs(total - expected).max() < 1e-6


def test_injection_is_an_exact_shift():
    y, x = np.mgrid[:25, :25]

    def gaussian(row, column):
        return np.exp(-((y - row) ** 2 + (x - column) ** 2) / 8)

    found = inject(np.zeros((25, 25)), gaussian(11.6, 12.3), (3.25, 20.5, 2))
    assert np.abs(found[0] - 2 * gaussian(3.25, 20.5)).max() < 2e-3


def test_beta_pictoris_b(outside_data):
    """VLT/NACO frames from Absil et al. (2013), who give a separation of 452 mas."""
    cube, psf, angles = (
        outside_data / f"beta-pic/naco_betapic_{n}.fits" for n in ("cube", "psf", "pa")
    )
    result = scan(cube, psf, angles=angles)
    best, second, *_ = result.candidates
    assert result.center == pytest.approx((51, 51), abs=0.25)
    assert best.separation == pytest.approx(452 / 27.19, abs=0.5)
    assert best.false_alarm < 1e-9 < 0.05 < second.false_alarm
