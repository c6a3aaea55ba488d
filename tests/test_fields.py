"""Doubly stochastic fields: their synthesis, and the estimates of their parameters."""

import json

import numpy as np
import pytest
from click.testing import CliRunner
from scipy.linalg import toeplitz

import prewhiten
from prewhiten import InputError, estimate_field, simulate
from prewhiten.cli import main
from prewhiten.fields import recursions
from prewhiten.io.raster import open_raster

MODELS = ("cascade", "three-term", "double-root")


def covariance_of(recursion, horizontal, vertical):
    """Exact, since a recursion is linear in its noise."""
    impulses = np.eye(horizontal.size).reshape(-1, *horizontal.shape)
    maps = (np.broadcast_to(one, impulses.shape) for one in (horizontal, vertical))
    responses = recursion(impulses, *maps).reshape(horizontal.size, -1)
    return responses.T @ responses


def lag_one(image, axis):
    return np.corrcoef(np.delete(image, 0, axis).ravel(), np.delete(image, -1, axis).ravel())[0, 1]


def run(*words):
    result = CliRunner().invoke(main, [*map(str, words), "--json"], catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


@pytest.mark.parametrize("shape", [(6, 9), (9, 4), (1, 5), (5, 1)])
def test_three_term_is_the_literal_recursion(rng, shape):
    noise, (a, b) = rng.normal(size=shape), rng.uniform(-0.9, 0.9, (2, *shape))
    x = np.zeros((shape[0] + 1, shape[1] + 1))  # index -1 is a border of zeros
    for i, j in np.ndindex(shape):
        p, q = a[i, j] * (j > 0), b[i, j] * (i > 0)
        x[i, j] = p * x[i, j - 1] + q * x[i - 1, j] - p * q * x[i - 1, j - 1]
        x[i, j] += np.sqrt((1 - p**2) * (1 - q**2)) * noise[i, j]
    np.testing.assert_allclose(recursions.three_term(noise, a, b), x[:-1, :-1], atol=1e-13)


@pytest.mark.parametrize(
    ("recursion", "correlation"),
    [
        (recursions.three_term, lambda rho, k: rho**k),
        (recursions.cascade, lambda rho, k: rho**k),
        (recursions.double_root, lambda rho, k: rho**k * (1 + k * (1 - rho**2) / (1 + rho**2))),
    ],
)
def test_constant_maps_give_the_closed_form_from_the_first_pixel(recursion, correlation):
    found = covariance_of(recursion, np.full((5, 7), 0.9), np.full((5, 7), -0.4))
    down, along = (
        toeplitz(correlation(-0.4, np.arange(5))),
        toeplitz(correlation(0.9, np.arange(7))),
    )
    np.testing.assert_allclose(found, np.kron(down, along), atol=1e-13)


@pytest.mark.parametrize("recursion", [recursions.cascade, recursions.double_root])
def test_unit_variance_for_any_maps(rng, recursion):
    variances = covariance_of(recursion, *rng.uniform(-0.99, 0.99, (2, 7, 8))).diagonal()
    np.testing.assert_allclose(variances, 1, atol=1e-13)


def test_hidden_maps_have_their_parameters():
    truth = simulate.field_with_truth(
        400, correlation=(0.2, 0.6), spread=(0.1, 0.05), hidden_correlation=(0.5, 0.9)
    )
    for values, mean, spread in ((truth.vertical, 0.2, 0.1), (truth.horizontal, 0.6, 0.05)):
        assert (values.mean(), values.std()) == pytest.approx((mean, spread), rel=0.03)
        assert (lag_one(values, 0), lag_one(values, 1)) == pytest.approx((0.5, 0.9), abs=0.02)
    assert lag_one(truth.image, 0) == pytest.approx(0.2, abs=0.02)
    assert abs(np.corrcoef(truth.vertical.ravel(), truth.horizontal.ravel())[0, 1]) < 0.05


@pytest.mark.parametrize("model", MODELS)
def test_maps_are_clipped(model):
    truth = simulate.field_with_truth(
        200, model=model, correlation=0.89, spread=0.1, hidden_correlation=0.7
    )
    assert np.isfinite(truth.image).all()
    assert truth.clipped_share == pytest.approx(0.159, abs=0.02)  # one sigma up


def test_mean_sigma_noise_and_targets():
    settings = {"correlation": 0.3, "mean": 10, "sigma": 3, "noise": 4, "seed": 5}
    plain = simulate.field(200, **settings)
    assert (plain.mean(), plain.std()) == pytest.approx((10, 5), rel=0.02)
    truth = simulate.field_with_truth(200, targets=7, target="disc", amplitude=2, **settings)
    added = truth.image - plain
    assert added.sum() == pytest.approx(7 * 13 * 2)
    np.testing.assert_allclose(added[tuple(truth.positions.T)], 2)


def test_window_estimates_match_a_loop(rng):
    image = 1e6 + rng.normal(size=(12, 14)).cumsum(axis=1)
    image[4, 5] = np.nan
    maps = estimate_field(image, window=5)
    for i, j in zip(*np.nonzero(~np.isnan(image)), strict=True):
        part = image[max(0, i - 2) : i + 3, max(0, j - 2) : j + 3]
        variance = np.nanvar(part, ddof=1)
        c = [1 - np.nanmean(np.diff(part, axis=axis) ** 2) / (2 * variance) for axis in (0, 1)]
        found = [one[i, j] for one in (maps.mean, maps.variance, maps.vertical, maps.horizontal)]
        assert found == pytest.approx([np.nanmean(part), variance, *np.clip(c, -0.99, 0.99)])
    assert np.isnan(maps.horizontal[4, 5])


@pytest.mark.parametrize(
    ("drawn", "assumed", "noise"),
    [
        ("three-term", "first-order", 0),
        ("cascade", "first-order", 0.5),
        ("double-root",) * 2 + (0,),
    ],
)
def test_estimates_recover_the_correlations(drawn, assumed, noise):
    image = simulate.field(300, model=drawn, correlation=(0.4, 0.7), spread=0, noise=noise)
    summary = estimate_field(image, window=61, model=assumed, noise=noise).summary()
    assert summary["vertical"]["mean"] == pytest.approx(0.4, abs=0.03)
    assert summary["horizontal"]["mean"] == pytest.approx(0.7, abs=0.03)


def test_estimates_follow_the_hidden_map():
    truth = simulate.field_with_truth(400, correlation=0.5, spread=0.2, hidden_correlation=0.995)
    maps = estimate_field(truth.image)
    assert np.corrcoef(maps.horizontal.ravel(), truth.horizontal.ravel())[0, 1] > 0.85
    assert maps.summary()["horizontal"]["variance"] == pytest.approx(
        truth.horizontal.var(), rel=0.3
    )


@pytest.mark.parametrize("model", MODELS)
def test_resynthesis_keeps_regions_flat_areas_and_nodata(model):
    left = simulate.field(120, model=model, correlation=(0.2, 0.7), spread=0, mean=50)
    image = np.hstack([left, 3 * left.T, np.full((120, 60), 7.0)])
    image[:5, :5] = np.nan
    drawn = simulate.field(like=image, model=model, seed=1)
    assert (np.isnan(drawn) == np.isnan(image)).all()
    np.testing.assert_allclose(drawn[:, 260:], 7)
    for part in (np.s_[10:, 10:105], np.s_[10:, 135:225]):
        assert drawn[part].std() == pytest.approx(image[part].std(), rel=0.15)
        for axis in (0, 1):
            assert lag_one(drawn[part], axis) == pytest.approx(lag_one(image[part], axis), abs=0.08)


def test_fields_are_backgrounds_for_evaluate(tmp_path):
    common = "simulate", "field", "--shape", 8, "--cases", 600, "--spread", 0, "--correlation", 0.6
    run(*common, "-o", tmp_path / "a.npy")
    run(*common, "--targets", 1, "--amplitude", 1, "--seed", 1, "-o", tmp_path / "p.npy")
    signal = np.zeros((8, 8))
    signal[4, 4] = 1
    absent, present = np.load(tmp_path / "a.npy"), np.load(tmp_path / "p.npy")
    observer = prewhiten.fit(absent[:400], signal=signal, measured=True, observer="hotelling")
    result = prewhiten.roc(observer.score(absent[400:]), observer.score(present[400:]))
    assert result.d_prime == pytest.approx(1.36 / 0.64, rel=0.2)  # (1 + rho²) / (1 - rho²)


def test_command_writes_what_the_function_draws(tmp_path):
    path = tmp_path / "field.tif"
    summary = run("simulate", "field", "--shape", "20,30", "--correlation", "0.1,0.9", "-o", path)
    assert summary["shape"] == [20, 30]
    expected = simulate.field((20, 30), correlation=(0.1, 0.9))
    np.testing.assert_array_equal(open_raster(path).read()[0], expected)


def test_resynthesis_keeps_the_map(outside_data, tmp_path):
    pytest.importorskip("rasterio")
    source = outside_data / "landsat8" / "l8_B4.tif"
    run("simulate", "field", "--like", source, "-o", tmp_path / "like.tif")
    real, drawn = open_raster(source), open_raster(tmp_path / "like.tif")
    assert drawn.georeferencing == real.georeferencing
    assert drawn.read().std() == pytest.approx(real.read().std(), rel=0.1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "ar"}, "no model"),
        ({"correlation": 1.0}, "from -0.99 to 0.99"),
        ({"spread": float("nan")}, "spread is nan"),
        ({"shape": (3, 4, 5)}, "one for each axis"),
        ({"shape": 10**6}, "of memory"),
        ({"window": 5}, "give like too"),
        ({"amplitude": 2}, "how many"),
        ({"shape": 30, "targets": 50}, "has room for 4"),
        ({"like": np.ones((9, 9)), "sigma": 2}, "sigma is estimated"),
        ({"like": np.ones((9, 9)), "window": 4}, "odd"),
        ({"like": np.ones((2, 9, 9))}, "one band"),
        ({"like": np.full((9, 9), np.nan)}, "only nodata"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(InputError, match=message):
        simulate.field(**settings)


def test_an_untagged_border_is_left_out_of_the_estimates():
    image = simulate.field(120, mean=100, sigma=5)
    found, expected = (
        estimate_field(np.pad(image, [(0, 0), (10, 0)], constant_values=fill))
        for fill in (255, np.nan)
    )
    np.testing.assert_array_equal(found.variance, np.nan_to_num(expected.variance))
    np.testing.assert_array_equal(found.mean, np.nan_to_num(expected.mean, nan=255))
