"""The localisation ROC, and the search that `evaluate` runs for it."""

import json

import numpy as np
import pytest
from click.testing import CliRunner
from numpy.lib.stride_tricks import sliding_window_view
from scipy import integrate, stats

import prewhiten
from prewhiten import InputError, lroc
from prewhiten.cli import main

ROI = "4:11,10:19"
PLACES, SIGNAL = 8, 2.0


def test_area_error_and_curve_match_the_pairs(rng):
    absent, present = rng.integers(0, 8, 23), rng.integers(2, 10, 17)
    localised = rng.random(17) < 0.7
    psi = localised * (np.sign(present - absent[:, None]) + 1) / 2
    found = lroc(absent, present, localised)
    variance = psi.mean(axis=1).var(ddof=1) / 23 + psi.mean(axis=0).var(ddof=1) / 17
    assert (found.area, found.area_error**2) == pytest.approx((psi.mean(), variance))
    x, y = found.false_positive_fraction, found.true_localised_fraction
    assert (x[0], y[0], x[-1], y[-1]) == (0, 0, 1, localised.mean())
    assert integrate.trapezoid(y, x) == pytest.approx(found.area)


def test_with_every_case_localised_it_is_the_roc(rng):
    absent, present, groups = rng.normal(size=30), rng.normal(1, size=30), np.arange(30) // 3
    found = lroc(absent, present, np.ones(30), groups=groups)
    plain = prewhiten.roc(absent, present, groups=groups)
    assert (found.area, found.area_error) == (plain.auc, plain.auc_error)
    assert found.area_interval == plain.auc_interval
    np.testing.assert_array_equal(found.true_localised_fraction, plain.true_positive_fraction)


def true_area():
    """The signal's place must beat the other places of its own case, and all those of another."""
    return stats.norm(SIGNAL).expect(lambda t: stats.norm.cdf(t) ** (2 * PLACES - 1))


def study(rng, groups, size):
    """Searches of independent places, whose noise is mostly shared within a group."""
    shared = 0.8 if size > 1 else 0
    noise = np.sqrt(shared) * rng.normal(size=(groups, 1, PLACES))
    noise = noise + np.sqrt(1 - shared) * rng.normal(size=(2, groups, size, PLACES))
    absent, present = noise.reshape(2, -1, PLACES)
    present[:, 0] += SIGNAL
    labels = np.arange(groups).repeat(size) if size > 1 else None
    return lroc(absent.max(1), present.max(1), present.argmax(1) == 0, groups=labels)


def test_area_has_its_closed_form(rng):
    assert study(rng, 100_000, 1).area == pytest.approx(true_area(), abs=0.005)


@pytest.mark.parametrize(("groups", "size"), [(20, 1), (100, 1), (25, 6)])
def test_intervals_cover(rng, groups, size):
    low, high = np.transpose([study(rng, groups, size).area_interval for _ in range(1000)])
    truth = true_area()
    assert 0.93 < np.mean((low <= truth) & (truth <= high)) < 0.98


@pytest.mark.parametrize("is_localised", [False, True])
def test_a_perfect_or_hopeless_search_keeps_a_binomial_interval(is_localised):
    found = lroc(np.arange(20), np.arange(20) + 30, [is_localised] * 20)
    wilson = stats.binomtest(20 * is_localised, 20).proportion_ci(method="wilson")
    assert found.area == is_localised
    assert found.area_interval == pytest.approx(wilson)


@pytest.mark.parametrize("flags", [[1], [1, 2], [1, np.nan], "no", None, [[1, 0]]])
def test_bad_flags(flags):
    with pytest.raises(InputError, match="True or False"):
        lroc([1, 2], [3, 4], flags)


def classes(rng, shape=(60, 21, 26)):
    """White noise on a strong fixed background, and a spot in the middle of the region."""
    absent, present = rng.normal(size=(2, *shape)) + rng.normal(0, 20, shape[1:])
    present[..., 6:9, 13:16] += 1.2 / np.sqrt(np.prod(shape[1:-2]))
    return absent, present


@pytest.mark.parametrize("shape", [(60, 21, 26), (60, 3, 21, 26)])
def test_the_search_matches_sliding_by_hand(rng, shape):
    absent, present = classes(rng, shape)
    absent[..., 0, 0] = present[40, ..., 17, 3] = np.nan
    (result,) = prewhiten.evaluate(
        absent, present, measured=True, observer="npw", roi=ROI, localize=1
    ).results
    template, maps = result.fitted.template.reshape(-1, 7, 9), []
    for cases in (absent, present):
        less = (cases[30:] - absent[:30].mean(axis=0)).reshape(30, -1, 21, 26)
        windows = sliding_window_view(less, (7, 9), axis=(2, 3))
        maps.append(np.einsum("cfyxij,fij->cyx", windows, template).reshape(30, -1))
    rows, columns = np.divmod(np.nanargmax(maps[1], axis=1), 18)
    near = np.hypot(rows - 4, columns - 10) <= 1
    expected = lroc(*np.nanmax(maps, axis=2), near, groups=np.arange(30))
    assert 0 < expected.area < result.auc
    assert result.lroc.to_dict() == expected.to_dict()


def test_a_second_signal_is_pointed_out(rng):
    absent, present = classes(rng)
    present[:, 13:16, 5:8] += 4
    found = prewhiten.evaluate(absent, present, measured=True, observer="npw", roi=ROI, localize=2)
    assert "near row 14, column 6" in found.method["cautions"][-1]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"roi": None}, "--roi"),
        ({"roi": ":,:"}, "smaller than the image"),
        ({"localize": -1}, "radius in pixels"),
        ({"localize": np.nan}, "radius in pixels"),
        ({"measured": False, "read_noise": 1}, "noiseless"),
    ],
)
def test_refusals(rng, settings, message):
    with pytest.raises(InputError, match=message):
        prewhiten.evaluate(
            *classes(rng), **{"measured": True, "roi": ROI, "localize": 2} | settings
        )


def test_the_command_shows_it_only_when_asked(rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, cases in zip(("a.npy", "p.npy"), classes(rng), strict=True):
        np.save(name, cases)
    command = f"evaluate a.npy p.npy --measured --observer npw --roi {ROI}"
    shown = {}
    for name, more in (("plain", ""), ("searched", "--localize 2")):
        text = CliRunner().invoke(main, f"{command} {more} -o {name}").stdout
        files = ("results.json", "results.csv", "report.html")
        shown[name] = [text, *((tmp_path / name / file).read_text("utf-8") for file in files)]
    for plain, searched in zip(*shown.values(), strict=True):
        assert "LROC area" in searched or "localised_fraction" in searched
        assert "LROC area" not in plain
    summary = json.loads(shown["searched"][1])
    assert summary.pop("localize") == 2
    assert f"{summary['results'][0].pop('lroc')['area']:.3f}" in shown["searched"][0]
    assert summary == json.loads(shown["plain"][1])
