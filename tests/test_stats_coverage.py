"""The 95% intervals hold the true value about 95% of the time: not much less, nor much more."""

import math

import numpy as np
import pytest
from scipy.stats import norm

from prewhiten.stats import compare, roc

REPEATS = 600
TOLERANCE = 0.035  # four binomial errors


def coverage(intervals, truth):
    low, high = np.transpose(intervals)
    return np.mean((low <= truth) & (truth <= high))


def about(share):
    return pytest.approx(share, abs=TOLERANCE)


def test_independent_scores():
    rng = np.random.default_rng(2)
    results = [
        roc(rng.normal(size=600), rng.normal(1, size=300), false_alarm=0.1) for _ in range(REPEATS)
    ]
    assert coverage([r.auc_interval for r in results], norm.cdf(1 / math.sqrt(2))) == about(0.95)
    assert coverage([r.d_prime_interval for r in results], 1) == about(0.95)
    rate = norm.sf(norm.isf(0.1) - 1)
    assert coverage([r.detection_rate_interval for r in results], rate) == about(0.95)


def test_trials_that_share_an_atmosphere():
    rng = np.random.default_rng(3)
    groups = np.arange(48).repeat(50)
    results, naive, differences = [], [], []
    for _ in range(REPEATS):
        shared = rng.normal(size=(2, 1, 48))[..., groups]  # observer, class, trial
        noise = (shared + rng.normal(size=(2, 2, groups.size))) / math.sqrt(2)
        first, second = noise + np.array([[0], [1]])
        results.append(roc(*first, groups=groups, false_alarm=0.2))
        naive.append(roc(*first).auc_interval)
        differences.append(compare({"a": first, "b": second}, groups=groups)[0].interval)
    auc = norm.cdf(1 / math.sqrt(2))
    assert coverage([r.auc_interval for r in results], auc) == about(0.95)
    assert coverage([r.d_prime_interval for r in results], 1) == about(0.95)
    rate = norm.sf(norm.isf(0.2) - 1)
    assert coverage([r.detection_rate_interval for r in results], rate) == about(0.95)
    assert coverage(differences, 0) == about(0.95)
    assert coverage(naive, auc) < 0.9


def test_pairs_in_the_very_same_noise():
    noise = np.random.default_rng(4).normal(size=(REPEATS, 60))
    intervals = [roc(row, row + 0.3, groups=range(60)).auc_interval for row in noise]
    assert coverage(intervals, norm.cdf(0.3 / math.sqrt(2))) == about(0.95)


def test_random_objects_crossed_with_atmospheres():
    rng = np.random.default_rng(5)
    groups, objects = np.divmod(np.arange(24 * 10), 10)
    intervals = []
    for _ in range(REPEATS):
        absent, present = rng.normal(size=24)[groups] + rng.normal(size=(2, groups.size))
        present += rng.normal(1.5, 0.5, 10)[objects]
        intervals.append(roc(absent, present, groups=groups, objects=objects).auc_interval)
    assert coverage(intervals, norm.cdf(1.5 / math.sqrt(4 + 0.5**2))) == about(0.95)


def test_a_faint_signal_in_groups_too_few_for_the_false_alarm_rate():
    rng, groups = np.random.default_rng(6), np.arange(1024) % 16
    results = []
    for _ in range(100):
        noise = 0.99**0.5 * rng.normal(size=16)[groups] + 0.1 * rng.normal(size=(2, groups.size))
        results.append(roc(noise[0], noise[1] + 0.15, groups=groups))
    assert coverage([r.auc_interval for r in results], norm.cdf(0.15 / math.sqrt(2))) > 0.9
    rate = norm.sf(norm.isf(0.01) - 0.15)
    assert coverage([r.detection_rate_interval for r in results], rate) > 0.9
