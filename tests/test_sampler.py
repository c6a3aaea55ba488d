"""The native Poisson sampler against the distribution itself."""

import numpy as np
import pytest
from scipy import stats

from prewhiten import native


def draws(expected, trials, seed=0, threads=2, templates=None):
    """With the default templates, the scores are the counts: (pixels, trials)."""
    expected = np.atleast_2d(np.asarray(expected, float))
    cases = native.Cases(expected[:, None, None], np.arange(len(expected)))
    templates = np.eye(expected.shape[1]) if templates is None else templates
    engine = native.Engine.choose(threads)
    return native.score_poisson(engine, cases, templates, np.full(len(expected), trials), seed)


def test_counts_follow_the_poisson_law(backend):
    rates = [1e-3, 0.3, 1, 2.5, 9.9, 40, 63.99, 64, 150.5, 1e3, 1e6, 1e12]
    for rate, counts in zip(rates, draws(rates, 400_000), strict=True):
        assert np.array_equal(counts, np.round(counts))
        law = stats.poisson(rate) if rate < 1e9 else stats.norm(rate - 0.5, rate**0.5)
        edges = np.unique(np.floor(law.ppf(stats.norm.cdf(np.linspace(-3.7, 3.7, 80)))))[:-1]
        expected = np.diff([0, *law.cdf(edges), 1]) * len(counts)
        observed = np.bincount(np.searchsorted(edges, counts), minlength=len(expected))
        assert stats.chisquare(observed, expected).pvalue > 1e-4, rate


def test_pixels_trials_and_cases_are_independent():
    rates = np.array([[3.0] * 10 + [300.0] * 10] * 2)
    counts = draws(rates, 20_000)
    first, second = counts[:, :20_000], counts[:, 20_000:]
    series = np.concatenate([first, second, np.roll(first, 1, axis=1), np.roll(first, 32, axis=1)])
    correlations = np.corrcoef(series)[np.triu_indices(len(series), 1)] * np.sqrt(20_000)
    assert abs(correlations).max() < 4.5
    assert correlations.std() == pytest.approx(1, abs=0.05)


def test_scores_have_the_moments_of_the_weighted_sum(backend, rng):
    rates, weights = 10 ** rng.uniform(-2, 3, 5003), rng.standard_normal((2, 5003))
    scores = draws(rates, 3000, templates=weights)
    variance = weights**2 @ rates
    assert (abs(scores.mean(axis=1) - weights @ rates) < 4 * np.sqrt(variance / 3000)).all()
    np.testing.assert_allclose(scores.var(axis=1), variance, rtol=0.1)


def test_draws_depend_on_the_seed_alone(backend, monkeypatch, rng):
    rates = 10 ** rng.uniform(-2, 4, (5, 4500))
    weights = rng.integers(-9, 9, (2, 4500)).astype(float)  # so that sums are exact in any order
    scores = draws(rates, 45, 7, 1, weights)
    assert np.array_equal(scores, draws(rates, 45, 7, 3, weights))
    assert not np.array_equal(scores, draws(rates, 45, 8, 1, weights))
    monkeypatch.setenv("PREWHITEN_BACKEND", "portable")
    assert np.array_equal(scores, draws(rates, 45, 7, 2, weights))


def test_zero_and_rounding_below_it_give_no_photons(backend):
    assert not draws([0.0, -0.0, native.LEAST_COUNT, 5e-324], 1000).any()
    assert draws([native.GREATEST_COUNT], 1000).std() == pytest.approx(10**7.5, rel=0.1)


@pytest.mark.parametrize(
    "rate", [native.LEAST_COUNT * 1.01, native.GREATEST_COUNT * 1.01, np.nan, np.inf]
)
def test_impossible_counts_are_refused(backend, rate):
    with pytest.raises(native.NotACountError):
        draws([1.0, rate], 5)
