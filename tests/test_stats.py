"""`roc` and `compare` against their definitions, published values and SciPy."""

import json
import math
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

from prewhiten.errors import InputError
from prewhiten.stats import compare, roc
from prewhiten.stats.findings import Findings, Panel


def psi(absent, present):
    """Each pair's outcome, shape (m, n): 1, 1/2 or 0."""
    return (1 + np.sign(np.subtract.outer(present, absent).T)) / 2


def delong_error(outcomes):
    m, n = outcomes.shape
    return math.sqrt(outcomes.mean(1).var(ddof=1) / m + outcomes.mean(0).var(ddof=1) / n)


def obuchowski_error(outcomes, absent_groups, present_groups):
    """For groups that all hold both classes."""
    labels, centred = np.unique(absent_groups), outcomes - outcomes.mean()
    a = np.array([centred[absent_groups == g].sum() for g in labels]) / outcomes.size
    b = np.array([centred[:, present_groups == g].sum() for g in labels]) / outcomes.size
    return math.sqrt((a @ a + b @ b + 2 * a @ b) * labels.size / (labels.size - 1))


def snr(absent, present):
    return (present.mean() - absent.mean()) / math.sqrt(
        (absent.var(ddof=1) + present.var(ddof=1)) / 2
    )


def jackknife_margin(statistic, labels):
    """`statistic` takes a mask of the pairs to keep. The groups must be of equal size."""
    replicates = np.array([statistic(labels != g) for g in np.unique(labels)])
    freedom = replicates.size - 1
    return stats.t.ppf(0.975, freedom) * math.sqrt(freedom * replicates.var())


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture
def grouped(rng):
    """Sixty pairs in twelve shuffled groups, rounded so that some scores tie."""
    labels = rng.permutation(np.arange(60) % 12)
    absent, present = (rng.normal(size=12)[labels] + rng.normal(size=(2, 60))).round(1)
    return absent, present + 1, labels


def test_hanley_and_mcneil_ratings():
    ratings = np.arange(1, 6)
    result = roc(ratings.repeat([33, 6, 6, 11, 2]), ratings.repeat([3, 2, 2, 11, 33]))
    assert result.auc == pytest.approx(0.89317106, abs=1e-8)
    assert result.auc_error == pytest.approx(0.03072441, abs=1e-8)
    assert_allclose(result.false_positive_fraction, np.array([0, 2, 13, 19, 25, 58]) / 58)
    assert_allclose(result.true_positive_fraction, np.array([0, 33, 44, 46, 48, 51]) / 51)


@pytest.mark.parametrize("signal", [-1, 0, 2])
def test_area_error_and_logit_interval_follow_their_definitions(rng, signal):
    absent, present = rng.integers(0, 9, 41), rng.integers(0, 9, 23) + signal
    outcomes, result = psi(absent, present), roc(absent, present)
    auc, error = outcomes.mean(), delong_error(outcomes)
    assert (result.auc, result.auc_error) == pytest.approx((auc, error))
    margins = stats.norm.ppf([0.025, 0.975]) * error / (auc * (1 - auc))
    assert_allclose(result.auc_interval, special.expit(special.logit(auc) + margins))
    x, y = result.false_positive_fraction, result.true_positive_fraction
    assert np.diff(x) @ (y[1:] + y[:-1]) / 2 == pytest.approx(auc)


@pytest.mark.parametrize(("shift", "auc"), [(1, 1.0), (-1, 0.0), (0, 0.5)])
def test_zero_error_gives_the_score_interval(shift, auc):
    m, n = 12, 7
    result = roc(np.full(m, 0.1), np.full(n, 0.1 + shift))
    assert (result.auc, result.auc_error) == (auc, 0)
    inner = [limit for limit in result.auc_interval if 0 < limit < 1]
    assert len(inner) == (2 if auc == 0.5 else 1)
    for a in inner:
        q1, q2 = a / (2 - a), 2 * a**2 / (1 + a)
        variance = (a * (1 - a) + (n - 1) * (q1 - a**2) + (m - 1) * (q2 - a**2)) / (m * n)
        assert abs(auc - a) / math.sqrt(variance) == pytest.approx(stats.norm.ppf(0.975))
    assert result.to_dict()["d_prime"] is None
    assert result.to_dict()["d_prime_interval"] == [None, None]


def test_grouped_error_is_obuchowskis(rng):
    groups = rng.permutation(np.arange(45) % 7), rng.permutation(np.arange(31) % 7)
    absent, present = (rng.normal(size=labels.size) + labels / 3 for labels in groups)
    result = roc(absent, present, groups=groups)
    assert result.auc_error == pytest.approx(obuchowski_error(psi(absent, present), *groups))
    assert (result.absent_count, result.present_count, result.group_count) == (45, 31, 7)


def test_singleton_groups_give_delongs_error_and_a_t_quantile(rng):
    absent, present = rng.normal(size=9), rng.normal(size=14)
    plain, single = roc(absent, present), roc(absent, present, groups=range(23))
    assert single.auc_error == pytest.approx(plain.auc_error)
    widths = [np.diff(special.logit(r.auc_interval))[0] for r in (single, plain)]
    assert widths[0] / widths[1] == pytest.approx(stats.t.ppf(0.975, 8) / stats.norm.ppf(0.975))


def test_grouped_intervals_are_literal_jackknives(grouped):
    absent, present, labels = grouped
    result = roc(absent, present, groups=labels)
    margin = jackknife_margin(lambda keep: snr(absent[keep], present[keep]), labels)
    assert_allclose(result.d_prime_interval, snr(absent, present) + np.array([-margin, margin]))

    outcomes, apart = psi(absent, present), labels[:, None] != labels
    area = outcomes[apart].mean()
    margin = jackknife_margin(lambda keep: outcomes[apart & np.outer(keep, keep)].mean(), labels)
    margins = np.array([-margin, margin]) / (area * (1 - area))
    assert_allclose(result.auc_interval, special.expit(special.logit(area) + margins))
    assert result.auc == pytest.approx(outcomes.mean())


def test_copies_within_a_group_add_no_certainty(grouped):
    absent, present, labels = grouped
    once = roc(absent, present, groups=labels)
    copied = roc(np.tile(absent, 9), np.tile(present, 9), groups=np.tile(labels, 9))
    assert copied.auc_error == pytest.approx(once.auc_error)
    assert copied.auc_interval == pytest.approx(once.auc_interval)


def test_a_signal_too_small_to_reorder_pairs_is_not_significant(rng):
    noise = rng.normal(size=10)
    result = roc(noise, noise + 1e-9, groups=range(10))
    assert (result.auc, result.auc_error) == (0.55, 0)
    assert result.auc_interval[0] < 0.5 < 0.55 < result.auc_interval[1]


def test_every_form_of_groups_agrees(grouped):
    absent, present, labels = grouped
    names = [f"night {label}" for label in labels]
    mixed = [(label, "a") if label % 2 else label for label in labels.tolist()]
    expected = roc(absent, present, groups=labels).to_dict()
    for groups in (names, np.array(names * 2), (names, names), tuple(names), mixed):
        assert roc(absent, present, groups=groups).to_dict() == expected


def test_objects_add_their_own_variance(rng):
    groups, objects = np.divmod(np.arange(120), 6)
    absent, present = rng.normal(size=(2, 120)) + rng.normal(size=20)[groups]
    present += objects / 2
    without, crossed = (roc(absent, present, groups=groups, objects=o) for o in (None, objects))
    placements = psi(absent, present).mean(axis=0)
    between = placements.reshape(20, 6).mean(axis=0).var(ddof=1) / 6
    excess = between - placements.var(ddof=1) / 120
    assert crossed.auc_error**2 == pytest.approx(without.auc_error**2 + excess)
    assert crossed.object_count == 6
    for name in ("auc_interval", "d_prime_interval"):
        assert np.diff(getattr(crossed, name)) > 1.5 * np.diff(getattr(without, name))
    for redundant in (groups, ["planet"] * 120):
        result = roc(absent, present, groups=groups, objects=redundant)
        assert result.auc_interval == pytest.approx(without.auc_interval)


@pytest.mark.parametrize(("count", "signal"), [(2, 1), (10, -1), (10, 8), (3000, 0.1), (3000, 4)])
def test_d_prime_limits_invert_the_noncentral_t(rng, count, signal):
    absent, present = rng.normal(size=count), rng.normal(signal, size=count)
    result = roc(absent, present)
    assert result.d_prime == pytest.approx(snr(absent, present))
    t = stats.ttest_ind(present, absent).statistic
    shifts = np.array(result.d_prime_interval) * math.sqrt(count / 2)
    assert_allclose(special.nctdtr(2 * count - 2, shifts, t), [0.975, 0.025], atol=1e-7)


def test_a_huge_d_prime_is_limited_by_the_spread_alone(rng):
    result = roc(rng.normal(size=20), rng.normal(1e7, size=20))
    ratios = np.sqrt(stats.chi2.ppf([0.025, 0.975], 38) / 38)
    assert_allclose(result.d_prime_interval, result.d_prime * ratios)


def test_unequal_counts_exclude_zero_just_when_welchs_test_does(rng):
    absent, present = rng.normal(size=40), rng.normal(0, 3, size=6)
    present -= stats.ttest_ind(present, absent, equal_var=False).confidence_interval().low
    assert roc(absent, present).d_prime_interval[0] == pytest.approx(0, abs=1e-7)


@pytest.mark.parametrize("percent", [1, 7, 29, 58, 99])
@pytest.mark.parametrize("levels", [6, 10**6])
def test_threshold_is_the_lowest_absent_score_that_few_enough_exceed(rng, percent, levels):
    absent, present = rng.integers(0, levels, (2, 100))
    result = roc(absent, present, false_alarm=percent / 100)
    assert result.threshold == min(t for t in absent if (absent > t).sum() <= percent)
    assert result.detection_rate == (present > result.threshold).mean()


def test_too_few_absent_scores_give_no_threshold(rng):
    result = roc(rng.normal(size=99), rng.normal(size=500))
    assert (result.threshold, result.detection_rate, result.detection_rate_interval) == (None,) * 3


def test_a_certain_threshold_leaves_wilsons_interval():
    result = roc(np.zeros(5000), np.repeat([-1, 1], [3988, 12]), false_alarm=0.1)
    expected = stats.binomtest(12, 4000).proportion_ci(method="wilson")
    assert result.detection_rate_interval == pytest.approx(tuple(expected), rel=1e-3)


@pytest.mark.parametrize(("scale", "offset"), [(2.0**1015, 0), (2.0**-1060, 0), (1, 2.0**50)])
@pytest.mark.parametrize("with_groups", [False, True])
def test_units_and_offsets_change_nothing(grouped, scale, offset, with_groups):
    absent, present, labels = grouped
    absent, present = (10 * absent).round(), (10 * present).round()
    options = {"groups": labels if with_groups else None, "false_alarm": 0.2}
    expected = roc(absent, present, **options).to_dict()
    expected["threshold"] = expected["threshold"] * scale + offset
    moved = roc(absent * scale + offset, present * scale + offset, **options).to_dict()
    for name in ("d_prime", "d_prime_interval"):
        assert moved.pop(name) == pytest.approx(expected.pop(name), rel=1e-12)
    assert moved == expected


SCORES = st.integers(0, 3) | st.floats(allow_nan=False, allow_infinity=False)
CASES = st.lists(st.tuples(SCORES, st.integers(0, 3), st.integers(0, 2)), min_size=2, max_size=9)


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(CASES, CASES, st.booleans(), st.booleans())
def test_any_scores_give_json_and_intervals_that_hold_the_estimate(first, second, grouped, crossed):
    absent, absent_groups, _ = zip(*first, strict=True)
    present, present_groups, objects = zip(*second, strict=True)
    groups = absent_groups, present_groups
    labels = {
        "groups": groups if grouped and min(len(set(g)) for g in groups) > 1 else None,
        "objects": objects if crossed else None,
    }
    result = roc(absent, present, false_alarm=0.5, **labels)
    (paired,) = compare({"a": (absent, present), "b": (absent[::-1], present)}, **labels)
    for record in (result.to_dict(), paired.to_dict()):
        assert json.loads(json.dumps(record, allow_nan=False)) == record
    for value, (low, high) in (
        (result.auc, result.auc_interval),
        (result.detection_rate, result.detection_rate_interval),
        (paired.auc_difference, paired.interval),
    ):
        assert -1 <= low <= value <= high <= 1
        assert high - low > 1e-6


def test_comparison_is_delongs_paired_test(rng):
    common = rng.normal(size=70) + (np.arange(70) >= 40)
    scores = {name: np.split(common + rng.normal(size=70), [40]) for name in "abc"}
    results = compare(scores)
    assert [(r.first, r.second) for r in results] == [("a", "b"), ("a", "c"), ("b", "c")]
    for result in results:
        outcomes = psi(*scores[result.first]) - psi(*scores[result.second])
        difference, error = outcomes.mean(), delong_error(outcomes)
        assert (result.auc_difference, result.error) == pytest.approx((difference, error))
        assert result.interval == pytest.approx(stats.norm.interval(0.95, difference, error))
        assert result.p_value == pytest.approx(2 * stats.norm.sf(abs(difference) / error))


def test_grouped_comparison_is_a_literal_jackknife(rng, grouped):
    *first, labels = grouped
    second = first + rng.normal(size=(2, 60))
    (result,) = compare({"a": first, "b": second}, groups=labels)
    outcomes, apart = psi(*first) - psi(*second), labels[:, None] != labels
    assert result.error == pytest.approx(obuchowski_error(outcomes, labels, labels))
    centre = outcomes[apart].mean()
    margin = jackknife_margin(lambda keep: outcomes[apart & np.outer(keep, keep)].mean(), labels)
    assert result.interval == pytest.approx((centre - margin, centre + margin))
    t = abs(centre) / margin * stats.t.ppf(0.975, 11)
    assert result.p_value == pytest.approx(2 * stats.t.sf(t, 11))


def test_observers_that_rank_alike_do_not_differ(rng):
    absent, present = rng.normal(size=(2, 30))
    (result,) = compare({"a": (absent, present), "b": (np.exp(absent), np.exp(present))})
    assert (result.auc_difference, result.error, result.p_value) == (0, 0, 1)
    assert result.interval[0] < 0 < result.interval[1]
    assert compare({"a": (absent, present)}) == compare({}) == []


def test_rounding_is_not_taken_for_an_error():
    scores = {"a": ([0, 0, 0], [0, 0, 1]), "b": ([1, 1, 1], [0, 0, 1])}
    (result,) = compare(scores, groups=([0, 1, 2], [0, 1, 0]))
    assert result.error == 0
    assert result.p_value > 0.05


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"absent_scores": [1, 2, math.nan]}, "absent scores hold nan at index 2"),
        ({"present_scores": [1, -math.inf, 3]}, "present scores hold -inf at index 1"),
        ({"absent_scores": np.ma.masked_equal([1, 2, 3], 2)}, "at index 1"),
        ({"absent_scores": [1j, 2, 3]}, "complex128"),
        ({"absent_scores": ["1", "2", "3"]}, "of type str"),
        ({"absent_scores": [[1, 2], [3]]}, "not an array of numbers"),
        ({"absent_scores": np.ones((3, 2))}, "not 1-D but 3 x 2"),
        ({"absent_scores": []}, "are empty"),
        ({"present_scores": [1]}, "hold one value"),
        ({"groups": [1, 2]}, "2 labels for 3 absent and 3 present"),
        ({"groups": ([1, 2], [1, 2, 3, 4])}, "2 absent and 4 present labels"),
        ({"groups": [1, 2, 3, 4, 4, 4]}, "present scores are all in one group"),
        ({"groups": np.array([1, 2, math.nan])}, "nan at index 2"),
        ({"groups": np.ones((3, 2))}, "cannot be a label"),
        ({"groups": "abc"}, "give a list"),
        ({"objects": [1, 2]}, "objects has 2 labels for 3 present"),
        *(({"false_alarm": p}, "above 0 and below 1") for p in (0, 1, math.nan, "1%")),
    ],
)
def test_bad_input_is_explained(change, message):
    with pytest.raises(InputError, match=message):
        roc(**{"absent_scores": [1, 2, 3], "present_scores": [2, 3, 4], **change})


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (([1, 2, 3], [2, 3]), r"'a' has 2 \+ 2, 'b' has 3 \+ 2"),
        (([1, 2], [2, math.nan]), "present scores of 'b' hold nan"),
        ([1, 2, 3], "'b' are not a pair"),
    ],
)
def test_bad_comparisons_name_the_observer(other, message):
    with pytest.raises(InputError, match=message):
        compare({"a": ([1, 2], [2, 3]), "b": other})


def test_input_is_left_alone_and_the_repr_is_short(grouped):
    absent, present, labels = grouped
    before = absent.copy()
    text = repr(roc(absent, present, groups=labels))
    assert_array_equal(absent, before)
    assert text.endswith("60 + 60 scores in 12 groups)")
    assert len(text) < 120


def test_importing_does_not_load_scipy():
    code = "import sys, prewhiten.stats; sys.exit('scipy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_an_estimate_on_its_limit_is_explained(rng):
    def notes(result):
        return " ".join(Findings([Panel("", {"one": result})]).notes())

    groups = np.arange(2048) % 16
    absent = rng.normal(size=16)[groups] + 0.01 * rng.normal(size=2048)
    faint = roc(absent, absent + 0.03, groups=groups)
    assert faint.auc == faint.auc_interval[1]
    assert "on a limit" in notes(faint)
    assert "on a limit" not in notes(roc(absent, absent + 1, groups=groups))
    assert "on a limit" not in notes(roc(absent, absent + 100, groups=groups))
    assert "on a limit" not in notes(roc(absent, absent + 0.03))
