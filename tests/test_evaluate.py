"""Held-out evaluation against closed forms."""

import numpy as np
import pytest
from astropy.io import fits
from scipy import stats

import prewhiten
from oracles import speckle

ALL = ["hotelling", "spatial-hotelling", "matched-filter"]


def test_a_known_background_gives_the_closed_form(rng):
    """Read noise counts J times for frames and once for a long exposure."""
    background, signal = rng.uniform(5, 50, (6, 8, 8)), rng.uniform(0, 1, (6, 8, 8))
    absent = np.broadcast_to(background, (40, 6, 8, 8))
    study = prewhiten.evaluate(absent, absent + signal, read_noise=7, observer=ALL, trials=40_000)
    mean, s = background.sum(axis=0), signal.sum(axis=0)
    expected = [
        np.sqrt(np.sum(signal**2 / (49 + background))),
        np.sqrt(np.sum(s**2 / (49 + mean))),
        np.sum(s**2) / np.sqrt(np.sum(s**2 * (49 + mean))),
    ]
    for result, d_prime in zip(study.results, expected, strict=True):
        assert result.d_prime == pytest.approx(d_prime, abs=0.03)
        assert result.auc == pytest.approx(stats.norm.cdf(d_prime / 2**0.5), abs=0.006)
        assert result.detection_rate == pytest.approx(stats.norm.cdf(d_prime - 2.326), abs=0.025)
        assert (result.absent_count, result.group_count) == (40_000, 20)


def test_observers_of_one_readout_share_its_noise(rng):
    absent = np.full((8, 6, 6), 3.0)
    study = prewhiten.evaluate(
        absent, absent + rng.uniform(size=(6, 6)), read_noise=9, observer=ALL
    )
    scores = np.array([result.absent_scores for result in study.results])
    np.testing.assert_allclose(np.corrcoef(scores), 1, atol=1e-9)  # the templates are proportional


def test_no_signal_gives_chance_where_training_cases_would_give_one(rng):
    absent, present = rng.normal(size=(2, 200, 40, 40))
    result = prewhiten.evaluate(absent, present, measured=True, observer="hotelling").results[0]
    assert result.auc_interval[0] < 0.5 < result.auc_interval[1]
    seen = prewhiten.roc(*(result.fitted.score(cases[:100]) for cases in (absent, present)))
    assert seen.auc > 0.99
    assert np.array_equal(result.absent_scores, result.fitted.score(absent[100:]))


def test_the_interval_covers_the_true_auc():
    """Trials reuse 32 test atmospheres. Each template's true AUC has a closed form."""
    rng = np.random.default_rng(5)
    patterns, signal = rng.normal(0, 30, (20, 16)), rng.uniform(20, 50, 16)
    covered = []
    for seed in range(400):
        absent = (5000 + rng.standard_normal((64, 20)) @ patterns).reshape(64, 4, 4)
        present = absent + signal.reshape(4, 4)
        (result,) = prewhiten.evaluate(absent, present, read_noise=3, trials=640, seed=seed).results
        w = result.fitted.template.ravel()
        variance = np.sum((patterns @ w) ** 2) + w**2 @ (9 + 5000 + signal / 2)
        truth = stats.norm.cdf(w @ signal / np.sqrt(2 * variance))
        covered.append(result.auc_interval[0] <= truth <= result.auc_interval[1])
    assert 0.92 <= np.mean(covered) <= 0.98


def test_results_depend_on_the_seed_and_not_on_threads(rng):
    absent = speckle(rng, 20, (3, 30, 30))

    def scores(**settings):
        study = prewhiten.evaluate(absent, absent + 0.1, read_noise=1, trials=500, **settings)
        return study.results[0].present_scores

    np.testing.assert_allclose(scores(threads=1), scores(threads=3), rtol=1e-10)
    assert abs(np.corrcoef(scores(), scores(seed=1))[0, 1]) < 0.99


def test_groups_stay_on_one_side(rng):
    absent, present = rng.normal(size=(2, 12, 5, 5))
    labels = list("abcdabcdabcd")
    result = prewhiten.evaluate(
        absent, present, measured=True, observer="hotelling", groups=labels
    ).results[0]
    held = np.isin(labels, ["c", "d"])
    expected = prewhiten.fit(absent[~held], present[~held], measured=True, observer="hotelling")
    assert np.array_equal(result.fitted.template, expected.template)
    assert np.array_equal(result.present_scores, expected.score(present[held]))
    assert result.group_count == 2


def test_classes_of_unequal_length_are_split_separately(rng):
    absent, present = rng.normal(size=(20, 5, 5)), rng.normal(size=(8, 5, 5))
    study = prewhiten.evaluate(absent, present, measured=True, train_fraction=0.75)
    assert (study.method["training_cases"], study.method["test_cases"]) == ([15, 6], [5, 2])
    assert study.results[0].group_count == 7


def test_objects_are_held_out_too(rng):
    absent = speckle(rng, 10, (2, 5, 5))
    present = absent[:, None] + speckle(rng, 7, (2, 5, 5), 10.0)
    result = prewhiten.evaluate(absent, present, read_noise=1, trials=300).results[0]
    expected = prewhiten.fit(absent[:5], present[:5, :4], read_noise=1)
    assert np.array_equal(result.fitted.template, expected.template)
    assert (result.group_count, result.object_count, result.present_count) == (5, 3, 300)


def test_separate_test_cases_and_regions(rng):
    absent, present, *test = rng.normal(size=(4, 10, 8, 8))
    regions = ["0:4,0:8", "4:8,2:6"]
    study = prewhiten.evaluate(
        absent, present, measured=True, test=test, roi=regions, observer=[ALL[0], ALL[2]]
    )
    assert [result.roi for result in study.results] == [regions[0]] * 2 + [regions[1]] * 2
    assert [comparison.roi for comparison in study.comparisons] == regions
    expected = prewhiten.fit(absent, present, measured=True, observer="hotelling", roi=regions[1])
    assert np.array_equal(study.results[2].absent_scores, expected.score(test[0]))


def test_copies_of_training_cases_are_refused(rng):
    absent = speckle(rng, 6, (5, 5))
    with pytest.raises(ValueError, match="would not be held out"):
        prewhiten.evaluate(absent, absent + 1, read_noise=1, test=(absent, absent + 1))
    with pytest.raises(ValueError, match="would not be held out"):
        prewhiten.evaluate(absent, absent + 1, measured=True, test=(absent + 1, absent))
    holed = np.where(np.arange(5) == 0, np.nan, absent)
    with pytest.raises(ValueError, match="would not be held out"):
        prewhiten.evaluate(holed, holed + 1, measured=True, test=(holed, holed + 2), roi=":,1:")
    tiled = np.concatenate([absent, absent])
    with pytest.raises(ValueError, match=r"Test case 6 .* copy of training case 0"):
        prewhiten.evaluate(tiled, tiled + 1, read_noise=1)
    study = prewhiten.evaluate(tiled, tiled + 1, read_noise=1, groups=[*range(6)] * 2, trials=60)
    assert study.results[0].group_count == 3


def test_images_of_a_few_photons_may_repeat(rng):
    absent, present = rng.poisson(0.01, (2, 400, 16, 16))
    present[:, 8, 8] += rng.poisson(2, 400)
    assert prewhiten.evaluate(absent, present, measured=True).results[0].auc > 0.85


def test_the_demo_keeps_the_papers_order():
    aucs = [result.auc for result in prewhiten.demo(sequences=96).results]
    assert aucs[0] > aucs[1] + 0.1
    assert aucs[1] > aucs[2] > 0.5


def test_hotelling_beats_the_matched_filter_on_telescope_frames(outside_data):
    """VLT/NACO frames of beta Pictoris (Absil et al. 2013), with a faint copy of their PSF."""
    frames = fits.getdata(outside_data / "beta-pic" / "naco_betapic_cube.fits")
    psf = fits.getdata(outside_data / "beta-pic" / "naco_betapic_psf.fits").astype(float)
    signal = np.zeros(frames.shape[1:])
    signal[45 : 45 + len(psf), 21 : 21 + len(psf)] = 60 * psf / psf.max()
    study = prewhiten.evaluate(frames, frames + signal, measured=True, observer=[ALL[0], ALL[2]])
    assert study.comparisons[0].interval[0] > 0
