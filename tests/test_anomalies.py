"""Anomaly detection: closed forms, the false-alarm rate, awkward images, and the command."""

import csv
import json
import sys

import numpy as np
import pytest
import tifffile
from click.testing import CliRunner
from scipy import ndimage, stats
from scipy.linalg import toeplitz

from prewhiten import InputError, find_anomalies, simulate
from prewhiten.cli import main
from prewhiten.fields import alarms, sampling, scoring
from prewhiten.fields.autoregressive import patch_filters
from prewhiten.fields.scoring import DETECTORS
from prewhiten.fields.targets import make_target
from prewhiten.fields.threshold import tail_threshold
from prewhiten.io.raster import Georeferencing, open_raster, write_raster


def dense_covariance(side, horizontal, vertical, noise_variance):
    down, along = (toeplitz(rho ** np.arange(side)) for rho in (vertical, horizontal))
    return np.kron(down, along) + noise_variance * np.eye(side**2)


def clutter(side, seed=0):
    """Texture whose strength varies, which gives the heavy tails of a real scene."""
    strength = simulate.field(side, model="double-root", correlation=0.9, spread=0, seed=seed + 99)
    return simulate.field(side, noise=0.1, seed=seed) * np.exp(0.5 * strength)


def targets_on(shape, sites, target):
    image = np.zeros(shape)
    image[sites] = 1
    return ndimage.convolve(image, make_target(target).pattern)


def best(result, count=1):
    return sorted((one.row, one.column) for one in result.anomalies[:count])


def excess(result):
    return result.alarms / result.expected_false_alarms


def test_shapes():
    assert make_target("disc").pattern.sum() == 13
    square = np.zeros((5, 5))
    square[:4, :4] = 1
    for given in ("square:side=4", np.ones((4, 4)), np.pad(np.ones((4, 4)), 30)):
        np.testing.assert_array_equal(make_target(given).pattern, square)
    assert make_target("point:blur=1").pattern.sum() == pytest.approx(1, abs=0.01)
    banded = make_target(np.array([2, -1])[:, None, None] * square, bands=2)
    np.testing.assert_allclose(banded.spectrum[0] * banded.pattern, 2 * square, atol=1e-12)


def test_patch_filter_is_the_dense_hotelling_template(rng):
    signal = rng.normal(size=(5, 5))
    solved = np.linalg.solve(0.8 * dense_covariance(5, 0.9, -0.3, 0.25), signal.ravel())
    found = patch_filters(signal, *np.array([[0.9], [-0.3], [0.2]]))
    np.testing.assert_allclose(found.ravel(), solved / np.sqrt(solved @ signal.ravel()))


@pytest.mark.parametrize("detector", DETECTORS[2:])
@pytest.mark.parametrize(
    ("target", "neighbours"), [("point", 1), ("point", 2), ("square", None), ("disc", None)]
)
def test_detection_probability_matches_its_closed_form(detector, target, neighbours):
    """P_D = Phi(S d - q), where d² = sᵀK⁻¹s over the pixels that the detector uses."""
    signal = np.pad(make_target(target).pattern, 2)
    covariance = dense_covariance(len(signal), 0.8, 0.6, 0.3**2)
    used = {None: slice(None), 1: [11, 12], 2: [11, 12, 13]}[neighbours]
    s = signal.ravel()[used]
    amplitude = 3.5 / np.sqrt(s @ np.linalg.solve(covariance[used][:, used], s))

    image = simulate.field(640, correlation=(0.6, 0.8), spread=0, noise=0.3)
    sites = np.s_[20::40, 20::40]
    settings = {"detector": detector, "neighbours": neighbours, "gaussian": True}
    if detector == "doubly-stochastic":
        settings["window"] = 81
    clean = find_anomalies(image, target, **settings)
    assert clean.threshold == pytest.approx(3.0902, abs=1e-4)
    assert clean.score[clean.searched].std() == pytest.approx(1, abs=0.03)
    assert excess(clean) == pytest.approx(1, abs=0.3)
    image += amplitude * targets_on(image.shape, sites, target)
    scores = find_anomalies(image, target, **settings).score[sites]
    assert np.mean(scores - clean.score[sites]) == pytest.approx(3.5, rel=0.05)
    assert np.mean(scores > clean.threshold) == pytest.approx(stats.norm.cdf(3.5 - 3.09), abs=0.09)


def test_learned_filter_is_nearly_ideal_in_a_uniform_field():
    image = simulate.field(400, correlation=0.8, spread=0, noise=0.3)
    signal = np.pad(make_target("disc:blur=0.6").pattern, 2).ravel()
    ideal = np.sqrt(signal @ np.linalg.solve(dense_covariance(11, 0.8, 0.8, 0.09), signal))
    sites = np.s_[20::40, 20::40]
    added = 3 / ideal * targets_on(image.shape, sites, "disc:blur=0.6")
    clean, found = (find_anomalies(one, "disc") for one in (image, image + added))
    assert clean.method["model"]["variance_exponent"] < 0.25
    assert np.mean((found.score - clean.score)[sites]) == pytest.approx(3, rel=0.08)


def test_local_parameters_pay_in_varying_clutter():
    sites = np.s_[20::30, 20::30]
    image = clutter(400) + 2.5 * targets_on((400, 400), sites, "point:blur=0.6")
    found = {}
    for detector in DETECTORS:
        result = find_anomalies(image, "point:blur=0.6", detector=detector)
        found[detector] = np.mean(result.score[sites] > result.threshold)
    assert found["learned"] > found["learned-global"] + 0.1
    assert found["doubly-stochastic"] > found["autoregressive"] + 0.1


@pytest.mark.parametrize("law", [stats.norm, stats.laplace, stats.t(4)], ids=["norm", "exp", "t"])
@pytest.mark.parametrize(("rate", "factor"), [(0.1, 1.1), (1e-3, 1.2), (1e-5, 4)])
def test_tail_fit_finds_known_quantiles(rng, law, rate, factor):
    scores = law.rvs(size=(500, 500), random_state=rng).astype(np.float32)
    threshold = tail_threshold(scores, np.ones(scores.shape, bool), rate, 5)
    assert 1 / factor < law.sf(threshold.value) / rate < factor
    assert threshold.extrapolated == (rate == 1e-5)


@pytest.mark.parametrize("target", ["point", "square"])
@pytest.mark.parametrize("amplitude", [30, 1000])
def test_twenty_strong_targets_hardly_move_the_threshold(target, amplitude):
    image, sites = clutter(200), np.s_[20::50, 20::40]
    before = find_anomalies(image, target)
    image += amplitude * targets_on(image.shape, sites, f"{target}:blur=0.7")
    after = find_anomalies(image, target)
    assert after.threshold == pytest.approx(before.threshold, rel=0.1)
    assert best(after, 20) == [(r, c) for r in range(20, 200, 50) for c in range(20, 200, 40)]


@pytest.mark.parametrize("polarity", ["bright", "both"])
@pytest.mark.parametrize("detector", ["learned", "autoregressive"])
def test_false_alarm_rate_is_true(detector, polarity):
    image, settings = clutter(400), {"detector": detector, "polarity": polarity}
    assert 0.7 < excess(find_anomalies(image, **settings)) < 1.5
    if detector == "learned":
        assert 0.5 < excess(find_anomalies(image, calibrate=5 * clutter(400, 1), **settings)) < 2
    else:
        assert excess(find_anomalies(image, gaussian=True, **settings)) > 4


def test_extrapolation_is_said():
    image = clutter(200)
    assert not find_anomalies(image).cautions
    assert "extrapolated" in find_anomalies(image, false_alarm=1e-6).cautions[0]


@pytest.mark.parametrize("detector", DETECTORS)
def test_polarity_units_and_offset(detector):
    image = simulate.field(100, noise=0.1)
    image[30, 40] += 9
    image[70, 20] -= 9
    bright, dark, both = (
        find_anomalies(image, detector=detector, polarity=one) for one in ("bright", "dark", "both")
    )
    np.testing.assert_array_equal(dark.score, -bright.score)
    np.testing.assert_array_equal(both.score, bright.score)
    assert (best(bright), best(dark)) == ([(30, 40)], [(70, 20)])
    assert {(one.row, one.polarity) for one in both.anomalies[:2]} == {(30, "bright"), (70, "dark")}
    for scaled in (1e-20 * image, 1e20 * image, image + 1e7):
        np.testing.assert_allclose(
            find_anomalies(scaled, detector=detector).score, bright.score, rtol=0.01, atol=0.01
        )


@pytest.mark.parametrize("detector", DETECTORS)
def test_bands_cancel_the_clutter_that_they_share(rng, detector):
    gains = np.linspace(1, 2, 10)[:, None, None]
    image = gains * simulate.field(90, correlation=0.3) + 0.05 * rng.normal(size=(10, 90, 90))
    image[4] = 255
    image[0, 50, 30] += 0.8
    result = find_anomalies(image, detector=detector, spectrum=np.eye(10)[0])
    assert best(result) == [(50, 30)]
    assert "Band 4" in result.cautions[0]


def test_identical_bands_are_one():
    image = clutter(100)
    one, three = find_anomalies(image), find_anomalies([image] * 3)
    assert np.corrcoef(one.score.ravel(), three.score.ravel())[0, 1] > 0.99


@pytest.mark.parametrize("detector", DETECTORS)
def test_nodata_and_saturation_raise_no_alarms(detector):
    image = np.rint(simulate.field(300, mean=100, sigma=10))
    image[:, 200:] = 100
    image[150, 250] = 200
    image[40:90, 40:90] = image[200, 100] = -1
    result = find_anomalies(image, detector=detector, nodata=-1)
    assert (np.isnan(result.score) == (image == -1)).all()
    assert not result.searched[39, 60]
    assert result.score[39, 60] == 0
    assert not result.score[:140, 210:].any()
    assert best(result) == [(150, 250)]
    assert 0.5 < excess(result) < 2


@pytest.mark.parametrize("detector", DETECTORS)
def test_tiny_and_noiseless_images(rng, detector):
    tiny, blank = rng.normal(size=(20, 20)), np.zeros((50, 50))
    tiny[9, 11] = blank[9, 11] = 12
    for image in (tiny, blank):
        result = find_anomalies(image, detector=detector)
        assert best(result) == [(9, 11)]
        assert "too little background" in result.cautions[-1]


@pytest.mark.parametrize("target", ["point", "square"])
@pytest.mark.parametrize("polarity", ["bright", "both"])
def test_a_strong_target_is_one_object(target, polarity):
    image = simulate.field(150) + 300 * targets_on((150, 150), (70, 80), f"{target}:blur=0.6")
    result = find_anomalies(image, target, polarity=polarity, false_alarm=1e-6)
    assert best(result, 99) == [(70, 80)]


def test_neighbours_of_a_stronger_target_are_listed():
    image = simulate.field(150, noise=0.1, spread=0)
    for site, amplitude in ((70, 80), 40), ((70, 86), 11):
        image += amplitude * targets_on(image.shape, site, "point:blur=0.6") / 0.44
    result = find_anomalies(image)
    assert result.score[70, 80] > 3 * result.score[70, 86]
    assert best(result, 2) == [(70, 80), (70, 86)]
    image = simulate.field(150, noise=0.1)
    for site, amplitude in ((70, 80), 12), ((70, 88), -8):
        image += amplitude * targets_on(image.shape, site, "square:blur=0.6")
    assert best(find_anomalies(image, "square", polarity="both"), 2) == [(70, 80), (70, 88)]


@pytest.mark.parametrize(
    ("where", "fill"),
    [
        (np.s_[50:90, 60:90], 0),
        (np.s_[51, 62], 1e30),
        (np.s_[::30, ::50], -32768),
        (np.s_[:, -3:], 255),
        (np.tri(200, k=-150, dtype=bool), 17),
    ],
)
def test_untagged_fill_is_nodata(where, fill):
    image = simulate.field(200, mean=100, sigma=5)
    image[where] = fill
    found, told = (
        find_anomalies(image, calibrate=image.T, nodata=nodata) for nodata in (None, fill)
    )
    np.testing.assert_array_equal(found.score, told.score)
    assert found.threshold == told.threshold
    assert "taken for nodata" in found.cautions[0]
    assert not np.isnan(find_anomalies(image, nodata=np.nan).score).any()


@pytest.mark.parametrize("where", [np.s_[30:70, 130:180], np.s_[:, :20]])
def test_saturated_targets_are_found_beside_fill_of_their_value(rng, where):
    image = rng.normal(90, 8, (200, 200)).round().astype(np.uint8)
    image[where] = image[99:102, 99:102] = image[149:152, 59:62] = 255
    found = find_anomalies(image)
    assert {(one.row, one.column) for one in found.anomalies[:2]} == {(100, 100), (150, 60)}
    assert np.isnan(found.score[where]).all()
    whole = found.image.read()
    for part in (np.s_[66:101, 176:190], np.s_[100:101, 19:101]):
        assert np.array_equal(found.image.read(*part)[0], whole[0][part], equal_nan=True)


def test_a_border_of_zeros_beside_dark_ground_is_nodata():
    image = np.exp(simulate.field(200, noise=0.1))
    image[:20] = 0
    assert (np.isnan(find_anomalies(image).score) == (image == 0)).all()


def test_saturation_and_saturated_targets_are_data():
    image = simulate.field(200, mean=100, sigma=5).round()
    for clipped in (image.clip(max=105), (image - np.arange(80, 280)).clip(0)):
        assert not np.isnan(find_anomalies(clipped).score).any()
    sites = np.s_[20::50, 20::40]
    image[targets_on(image.shape, sites, "square") > 0] = 255
    result = find_anomalies(image, "square")
    assert (result.score[sites] > result.threshold).all()


@pytest.mark.parametrize("margin", [1, 3, 30])
def test_a_target_cut_out_loses_its_background(margin):
    image, spot = [clutter(100), clutter(100, 1)], np.pad(np.tri(4), margin) * [[[1]], [[2]]]
    plain, cut_out = (find_anomalies(image, one) for one in (spot, np.add(spot, [[[5]], [[90]]])))
    np.testing.assert_allclose(cut_out.score, plain.score, atol=1e-4)
    assert "subtracted as background" in cut_out.cautions[0]


def test_a_target_with_no_background_is_kept():
    squares = np.sum(np.mgrid[-3:4, -3:4] ** 2, axis=0)
    for pattern in (np.ones((7, 7)), np.exp(-squares / 8), np.pad(np.ones((5, 5)), 1)):
        target = make_target(pattern, may_hold_background=True)
        np.testing.assert_array_equal(target.pattern, make_target(pattern).pattern)


def test_calibration_on_other_ground_is_said(rng):
    image, settings = clutter(300), {"detector": "learned-global"}
    assert not find_anomalies(image, calibrate=3 * image.T, **settings).cautions
    unlike = find_anomalies(image, calibrate=rng.normal(size=image.shape), **settings)
    assert excess(unlike) > 2
    assert "backgrounds differ" in unlike.cautions[0]


@pytest.mark.parametrize("target", ["point", "square"])
def test_the_rate_allows_for_one_large_object(rng, target):
    inside = np.hypot(*np.mgrid[-150:150, -120:180]) < 70
    image = rng.normal(ndimage.gaussian_filter(300.0 * inside, 2))
    assert 0.7 < excess(find_anomalies(image, target)) < 1.2
    image += 1000 * targets_on(image.shape, np.s_[20::260, 20::40], f"{target}:blur=0.6")
    result = find_anomalies(image, target)
    assert best(result, 14) == [(r, c) for r in (20, 280) for c in range(20, 300, 40)]


def test_the_lobes_of_glaring_targets_are_no_clutter(rng):
    image = ndimage.gaussian_filter(rng.normal(size=(300, 300)), 2)
    targets = targets_on(image.shape, np.s_[30::60, 30::60], "square:blur=0.7")
    result = find_anomalies(image + 1000 * targets, "square")
    away = result.searched & ~ndimage.maximum_filter(targets > 0, 19)
    assert 0.5e-3 < np.mean(result.score[away] > result.threshold) < 2e-3


@pytest.mark.parametrize("detector", ["learned", "learned-global"])
def test_the_rate_allows_for_one_rough_patch(rng, detector):
    image = rng.normal(size=(300, 300))
    image[100:140, 100:140] *= 10
    assert 0.7 < excess(find_anomalies(image, detector=detector)) < 1.6


def test_the_rate_holds_in_small_images(rng):
    scores = stats.t(4).rvs(size=(60, 70, 70), random_state=rng).astype(np.float32)
    found = [tail_threshold(one, np.ones(one.shape, bool), 1e-3, 5).value for one in scores]
    assert 0.7e-3 < stats.t(4).sf(found).mean() < 1.45e-3


def test_a_glaring_object_of_another_shape_is_found():
    image = clutter(150)
    image[60:63, 80:83] += 60
    assert np.abs(np.subtract(best(find_anomalies(image)), (61, 81))).max() <= 1


@pytest.mark.parametrize("detector", DETECTORS)
def test_tiles_leave_no_seams(monkeypatch, detector):
    image = clutter(300)
    image[90:110, 140:160] = np.nan
    whole = find_anomalies(image, "disc", detector=detector)
    monkeypatch.setattr(sampling, "_TILE_PIXELS", 100**2)
    monkeypatch.setattr(alarms, "_STRIP_PIXELS", 1)
    monkeypatch.setattr(alarms, "_STRIP_OVERLAP", 16)
    tiled = find_anomalies(image, "disc", detector=detector)
    np.testing.assert_allclose(tiled.score, whole.score, atol=1e-4)
    assert (best(tiled, 999), tiled.alarms) == (best(whole, 999), whole.alarms)


def test_a_sample_serves_for_a_large_image(monkeypatch):
    image = clutter(600)
    image[:, :200] = np.nan
    whole = find_anomalies(image)
    monkeypatch.setattr(sampling, "_SAMPLE_PIXELS", 60_000)
    monkeypatch.setattr(scoring, "_CALIBRATED_PIXELS", 150_000)
    sampled = find_anomalies(image)
    assert np.corrcoef(whole.score[:, 200:].ravel(), sampled.score[:, 200:].ravel())[0, 1] > 0.99
    assert 0.6 < excess(sampled) < 1.6


NOISE = np.random.default_rng(0).normal(size=(40, 40))


@pytest.mark.parametrize(
    ("image", "settings", "message"),
    [
        (np.ones((40, 40)), {}, "no background"),
        (np.full((40, 40), np.nan), {}, "only nodata"),
        ([NOISE, NOISE * np.nan], {}, "empty band"),
        (np.where(np.arange(40) % 4, NOISE, np.nan), {}, "free of nodata"),
        (NOISE[:5], {}, "larger image"),
        (np.dstack([NOISE] * 3), {}, "bands on the first axis"),
        (NOISE, {"target": "circle"}, "neither a shape nor a file"),
        (NOISE, {"target": "disc:side=3"}, "The target disc has no setting"),
        (NOISE, {"target": np.zeros((3, 3))}, "zero everywhere"),
        (NOISE, {"target": NOISE}, "the limit is"),
        (NOISE, {"target": 100 + NOISE[:9, :9]}, "nothing stands out"),
        (NOISE, {"spectrum": [1, 2]}, "is for 2 bands"),
        (NOISE, {"false_alarm": 0}, "give a probability"),
        (NOISE, {"polarity": "light"}, "no polarity"),
        (NOISE, {"detector": "rx"}, "no detector"),
        (NOISE, {"neighbours": 2}, "takes no neighbours"),
        (NOISE, {"target": "disc", "detector": "autoregressive", "neighbours": 1}, "single pixel"),
        (NOISE, {"calibrate": NOISE[:15, :15]}, "too little background"),
        (NOISE, {"calibrate": [NOISE] * 2}, "same bands"),
        (NOISE, {"calibrate": NOISE, "gaussian": True}, "only one"),
    ],
)
def test_bad_input(image, settings, message):
    with pytest.raises(InputError, match=message):
        find_anomalies(image, **settings)


def command(*words):
    return CliRunner().invoke(main, ["anomalies", *map(str, words)], catch_exceptions=False)


def test_command_keeps_the_map(tmp_path):
    pytest.importorskip("rasterio")
    image = simulate.field((80, 120), targets=1, amplitude=9)
    image[:4] = np.nan
    place = Georeferencing((30, 0, 5000, 0, -30, 9000), "EPSG:32616")
    write_raster(tmp_path / "in.tif", image, place)
    summary = json.loads(command(tmp_path / "in.tif", "-o", tmp_path / "out", "--json").stdout)
    score = open_raster(tmp_path / "out" / "score.tif")
    assert (score.transform, score.crs) == (place.transform, place.crs)
    np.testing.assert_array_equal(score.read()[0], find_anomalies(image).score)
    with (tmp_path / "out" / "anomalies.csv").open() as stream:
        rows = list(csv.DictReader(stream))
    assert len(rows) == len(summary["anomalies"])
    found = [float(rows[0][name]) for name in ("row", "column", "x", "y")]
    assert found == [40, 60, 5000 + 30 * 60.5, 9000 - 30 * 40.5]
    assert "EPSG:32616" in (tmp_path / "out" / "report.html").read_text()


def test_command_needs_no_rasterio_and_may_find_nothing(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "rasterio", None)
    tifffile.imwrite(tmp_path / "in.tif", NOISE)
    result = command(tmp_path / "in.tif", "--false-alarm", "1e-9", "-o", tmp_path / "out")
    assert "in 0 objects" in result.stdout
    assert tifffile.imread(tmp_path / "out" / "score.tif").shape == NOISE.shape


def test_command_leaves_nothing_after_bad_input(tmp_path):
    np.save(tmp_path / "flat.npy", np.ones((30, 30)))
    result = command(tmp_path / "flat.npy", "-o", tmp_path / "out")
    assert result.exit_code == 2
    assert "flat.npy" in result.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(("target", "amplitude"), [("point", 3700), ("square", 1350)])
def test_landsat(outside_data, target, amplitude):
    image = tifffile.imread(outside_data / "landsat8" / "l8_B3.tif").astype(float)
    assert 0.5 < excess(find_anomalies(image[:, 313:], target, calibrate=image[:, :313])) < 2
    sites, truth = np.s_[20:-20:40, 20:-20:40], f"{target}:blur=0.7"
    added = amplitude * targets_on(image.shape, sites, truth)
    default = find_anomalies(image + added, target)
    reference = find_anomalies(image + added / 0.7, truth, detector="autoregressive")
    found = [np.mean(one.score[sites] > one.threshold) for one in (default, reference)]
    assert found[0] > 0.5 > found[1]
