"""The `auto` observer for noiseless ensembles, and the parts that it is made of."""

import json
import re
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import nnls

import prewhiten
from oracles import relative_error, speckle
from prewhiten.covariance.kronecker import KroneckerCovariance
from prewhiten.observers import Training, read_classes
from prewhiten.observers.auto import pool
from prewhiten.observers.auto.learning_curve import spread_with_all_cases
from prewhiten.observers.auto.noiseless import noiseless_bytes
from prewhiten.observers.auto.noiseless_folds import Moments, divide, groups_of
from prewhiten.observers.auto.relevance import find_relevance
from prewhiten.observers.auto.sparse import pooled_frames
from prewhiten.observers.auto.stacking import HeldOut, advantage, best_blend
from prewhiten.parallel import local_team
from prewhiten.stats.splits import CaseGroups

SHAPE = (4, 9, 10)
SPOT, TWIN = (2, 3), (7, 4)
LEVEL, SPREAD = 1e4, 1e3


def twinned(rng, cases, shape=SHAPE):
    """Independent pixels, except that a far one repeats the signal's pixel."""
    images = LEVEL + SPREAD * rng.standard_normal((cases, *shape))
    images[..., *TWIN] = images[..., *SPOT]
    return images


def point(shape=SHAPE, height=100.0):
    signal = np.zeros(shape)
    signal[..., *SPOT] = height
    return signal


def twinned_d_prime(template, signal):
    """From the true covariance of `twinned`, with a read noise of 1."""
    merged = template.copy()
    merged[..., *SPOT] += merged[..., *TWIN]
    merged[..., *TWIN] = 0
    variance = SPREAD**2 * np.sum(merged**2) + (1 + LEVEL) * np.sum(template**2)
    return np.sum(template * signal) / np.sqrt(variance)


def best_d_prime(signal):
    """Each frame has the 2 x 2 covariance [[v + d, v], [v, v + d]]."""
    v, d = SPREAD**2, 1 + LEVEL
    return np.sqrt(np.sum(signal**2) * (v + d) / (d * (2 * v + d)))


def fit(absent, present=None, observer="auto", **options):
    return prewhiten.fit(absent, present, observer=observer, **{"read_noise": 1.0} | options)


def training_of(absent, present):
    return Training.of(*read_classes(absent, present, None), signal=None, read_noise=1.0, roi=None)


def chosen(observer):
    return observer.provenance["choice"]["chosen"]


@pytest.mark.parametrize("shape", [SHAPE, SHAPE[1:], (1, *SHAPE[1:]), (2, 35, 33)])
def test_it_finds_a_far_pixel_that_cancels_the_speckle(rng, shape):
    absent, signal = twinned(rng, 64, shape), point(shape)
    auto, plain = (fit(absent, signal=signal, observer=name) for name in ("auto", "hotelling"))
    assert 0.9 < twinned_d_prime(auto.template, signal) / best_d_prime(signal) <= 1
    assert twinned_d_prime(plain.template, signal) < 0.5 * best_d_prime(signal)


def test_it_reports_its_choice_and_merits_near_the_truth(rng):
    observer = fit(twinned(rng, 100), signal=point())
    choice = json.loads(json.dumps(observer.provenance["choice"], allow_nan=False))
    assert choice["folds"] == 5
    assert re.match(r"\d+% ", choice["chosen"])
    assert choice["merits"]["blend"] == pytest.approx(best_d_prime(point()), rel=0.1)
    assert choice["merits"]["hotelling"] < choice["merits"]["blend"] / 2


def test_it_uses_the_whole_frame_where_the_light_is_conserved(rng):
    absent = LEVEL + SPREAD * rng.standard_normal((40, 3, 40, 40))
    absent += LEVEL - absent.mean(axis=(2, 3), keepdims=True)
    signal = point(absent.shape[1:]) + 1
    w = fit(absent, signal=signal).template
    variance = SPREAD**2 * np.sum((w - w.mean(axis=(1, 2), keepdims=True)) ** 2)
    found = np.sum(w * signal) / np.sqrt(variance + (1 + LEVEL) * np.sum(w**2))
    assert found == pytest.approx(signal.sum() / np.sqrt(signal.size * (1 + LEVEL)), rel=0.1)


def test_a_signal_that_changes_sign_is_found_too(rng):
    signal = point() * np.array([1, -1, 1, -1])[:, None, None]
    template = fit(twinned(rng, 64), signal=signal).template
    assert twinned_d_prime(template, signal) > 0.9 * best_d_prime(signal)


@pytest.mark.parametrize("modes", [3, 30, 55])
def test_hotelling_is_kept_where_the_cases_span_the_variability(rng, modes):
    """With 55 modes, all 60 cases do, but the 48 of a fold do not."""
    patterns = SPREAD * rng.standard_normal((modes, *SHAPE)) / np.sqrt(modes)
    absent = LEVEL + np.tensordot(rng.standard_normal((60, modes)), patterns, 1)
    auto, plain = (fit(absent, signal=point(), observer=name) for name in ("auto", "hotelling"))
    assert chosen(auto).startswith("hotelling")
    assert np.array_equal(auto.template, plain.template)


@pytest.mark.parametrize("cases", [2, 3, 15])
def test_too_few_cases_give_hotelling_and_say_so(rng, cases):
    absent = twinned(rng, cases)
    auto, plain = (fit(absent, absent + point(), name) for name in ("auto", "hotelling"))
    assert "too few cases" in chosen(auto)
    assert np.array_equal(auto.template, plain.template)


def test_a_fold_without_any_signal_gives_hotelling_and_says_so(rng):
    absent = np.round(twinned(rng, 20))
    present = absent.copy()
    present[0] += point()
    assert "could not be fitted" in chosen(fit(absent, present))


@pytest.mark.parametrize("shape", [(1, 1), (1, 7), (3, 1, 1), (2, 5, 1), (1100, 1, 2)])
@pytest.mark.parametrize("spread", [0, 1])
def test_odd_shapes_and_constant_cases_give_the_matched_filter(rng, shape, spread):
    """The variability is far below the noise, so s is the best template."""
    absent, signal = LEVEL + spread * rng.standard_normal((20, *shape)), rng.uniform(1, 2, shape)
    observer = fit(absent, signal=signal)
    assert observer.provenance["choice"]["folds"] == 5
    assert relative_error(observer.template, signal / (1 + LEVEL)) < 0.01


def test_unpaired_classes_do_not_flatter_the_merits(rng):
    observer = fit(twinned(rng, 100), twinned(rng, 80))
    assert max(map(abs, observer.provenance["choice"]["merits"].values())) < 0.6


def test_a_noisy_signal_is_cleaned_by_the_choice_of_pixels(rng):
    signal = point(height=400.0)
    absent, present = twinned(rng, 100), twinned(rng, 80) + signal
    auto, plain = (fit(absent, present, name).template for name in ("auto", "hotelling"))
    assert twinned_d_prime(auto, signal) > 2 * twinned_d_prime(plain, signal)


@pytest.mark.parametrize("known", [False, True])
def test_object_variability_is_avoided(rng, known):
    """The signal has a second pixel, which is useless because the objects vary there."""
    absent, signal = twinned(rng, 48), point()
    signal[:, 5, 5] = 1000
    objects = np.repeat(signal[None], 12, axis=0)
    draws = rng.standard_normal((12, 4))
    objects[:, :, 5, 5] += 3e4 * (draws - draws.mean(axis=0))
    present = absent[: 1 if known else None, None] + objects
    observer = fit(absent, present, signal=signal if known else None)
    assert not chosen(observer).startswith("hotelling:")
    assert np.abs(observer.template[:, 5, 5]).max() < 0.02 * observer.template[:, *SPOT].mean()


def test_a_noisy_pixel_of_a_read_noise_map_is_avoided(rng):
    sigma, signal = np.ones(SHAPE[1:]), point()
    sigma[5, 5], signal[:, 5, 5] = 1e5, 100
    template = fit(twinned(rng, 64), signal=signal, read_noise=sigma).template
    assert np.abs(template[:, 5, 5]).max() < 1e-3 * template[:, *SPOT].mean()
    assert twinned_d_prime(template, point()) > 0.9 * best_d_prime(point())


def test_integers_regions_and_threads_change_nothing(rng):
    whole = np.round(LEVEL + SPREAD * rng.standard_normal((40, 4, 12, 13)))
    whole[..., 1:10, 2:12] = absent = np.round(twinned(rng, 40))
    expected = fit(absent, signal=point(), threads=1).template
    found = fit(whole.astype(np.uint16), signal=point(), roi="1:10,2:12", threads=3).template
    assert relative_error(found, expected) < 1e-6


def test_files_stay_on_disk_within_the_least_memory_that_it_names(rng, tmp_path):
    absent = twinned(rng, 32, (2, 40, 40))
    present, paths = absent + point(absent.shape[1:]), [tmp_path / "a.npy", tmp_path / "p.npy"]
    for path, cases in zip(paths, (absent, present), strict=True):
        np.save(path, cases)
    with pytest.raises(ValueError, match="needs at least") as refusal:
        fit(*paths, memory="1M")
    least = re.search(r"at least (\w+)", str(refusal.value))[1]
    found = fit(*paths, memory=least).template
    assert relative_error(found, fit(absent, present).template) < 1e-6


@pytest.mark.parametrize("shape", [(60, 30, 9, 10), (20, 2, 150, 150), (400, 9, 10)])
def test_it_holds_no_more_than_it_says(rng, shape):
    absent = twinned(rng, shape[0], shape[1:])
    present = absent + point(shape[1:])
    tracemalloc.start()
    fit(absent, present, threads=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < noiseless_bytes(training_of(absent, present)) < 10 * peak


def test_folds_keep_groups_whole_and_hold_objects_out(rng):
    labels = np.arange(60) % 20
    absent = twinned(rng, 60)
    training = training_of(absent, absent[:, None] + rng.uniform(size=(7, *SHAPE)))
    training = replace(training, groups=CaseGroups(labels, labels))
    folds = divide(training, groups_of(training))
    assert sorted(np.concatenate([fold.held_absent for fold in folds])) == list(range(60))
    for fold in folds:
        sequences, objects = np.divmod(fold.training.present.chosen.ravel(), 7)
        assert not {*labels[fold.trained], *labels[sequences]} & {*labels[fold.held_absent]}
        assert np.array_equal(fold.held_absent, fold.held_present)
        assert set(objects) == set(range(7)) - set(fold.held_objects)


def test_a_training_set_selects_pixels_as_if_the_other_cases_did_not_exist(rng):
    absent, team = twinned(rng, 30), local_team(1, None)
    whole, part = (training_of(cases, cases + point()) for cases in (absent, absent[10:]))
    moments = [Moments.of(team, one) for one in (whole, part)]
    shared = find_relevance(whole.absent, [np.arange(30), np.arange(10, 30)], moments)[1]
    (alone,) = find_relevance(part.absent, [np.arange(20)], moments[1:])
    assert shared == pytest.approx(alone, abs=1e-9)
    assert list(np.argsort(-alone)[:2]) == [
        np.ravel_multi_index(p, SHAPE[1:]) for p in (SPOT, TWIN)
    ]


def test_a_separable_covariance_is_recovered(rng):
    time = 0.7 ** np.abs(np.subtract.outer(range(4), range(4)))
    mixing = rng.standard_normal((6, 6))
    cases = np.linalg.cholesky(time) @ rng.standard_normal((20_000, 4, 6)) @ mixing
    found = KroneckerCovariance.estimate(cases, np.ones(4), np.eye(6))
    in_time = found.time.vectors * found.time.values @ found.time.vectors.T
    assert relative_error(np.kron(in_time, found.space), np.kron(time, mixing.T @ mixing)) < 0.02


def test_wholly_unpooled_frames_give_the_dense_solution_on_their_channels(rng):
    absent = speckle(rng, 30, SHAPE)
    absent += absent.mean(axis=(0, 1)) - absent.mean(axis=0)  # so that D separates exactly
    signal, relevance = rng.uniform(size=SHAPE), rng.uniform(size=90)
    training = training_of(absent, absent + signal)
    moments = Moments.of(local_team(1, None), training)
    gathered = pool.Pool.gather(training.absent, moments, [relevance])
    selection = gathered.select(np.arange(30), relevance).first(5, with_boxes=True)
    found = pooled_frames(selection, moments, relevance, own_share=1)

    channels = np.kron(
        np.eye(4), np.hstack([np.eye(90)[:, np.argsort(-relevance)[:5]], gathered.boxes])
    )
    flat = absent.reshape(30, -1)
    k = channels.T @ (np.cov(flat.T) + np.diag(1 + flat.mean(axis=0))) @ channels
    expected = channels @ np.linalg.solve(k, signal.ravel() @ channels)
    assert relative_error(found.ravel(), expected) < 1e-9


def test_the_learning_curve_matches_refitting(rng):
    absent, signal = speckle(rng, 20, SHAPE, 1e4, modes=17), point().ravel()
    training, team = training_of(absent, absent + point()), local_team(1, None)
    flat = absent.reshape(20, -1)

    def spread(labels):
        scores = []
        for label in set(labels):
            mean = flat[labels != label].mean(axis=0)
            rows = flat[labels != label] - mean
            w = np.linalg.solve(np.diag(1 + flat.mean(axis=0)) + rows.T @ rows / 19, signal)
            scores += list((flat[labels == label] - mean) @ w / (signal @ w))
        return np.std(scores)

    groups = np.arange(20)
    found = spread_with_all_cases(team, training.absent, Moments.of(team, training), groups)
    assert found == pytest.approx(spread(groups) / spread(groups % 5), rel=1e-6)


def held_out(absent, present):
    groups = np.arange(absent.shape[1])
    return HeldOut(absent, present, 0.01 * np.eye(len(absent)), groups, groups)


def test_the_blend_is_the_nonnegative_optimum(rng):
    for _ in range(50):
        absent = (rng.standard_normal((8, 8)) + 1) @ rng.standard_normal((8, 40))
        scores = held_out(absent, absent + rng.normal(1, 1, (8, 1)))
        root = np.linalg.cholesky(np.cov(absent) + scores.noise)
        expected = nnls(root.T, np.linalg.solve(root, scores.gain))[0]
        assert best_blend(scores) == pytest.approx(expected, abs=2e-3 * expected.max())


@pytest.mark.parametrize("paired", [True, False])
def test_the_error_of_an_advantage_is_its_spread(rng, paired):
    mixing, found = np.array([[1, 0], [0.6, 0.5]]), []
    for _ in range(400):
        absent, other = mixing @ rng.standard_normal((2, 2, 200))
        found.append(advantage(held_out(absent, (absent if paired else other) + 1)))
    leads, errors = np.transpose(found)
    assert errors.mean() == pytest.approx(leads.std(), rel=0.12)
