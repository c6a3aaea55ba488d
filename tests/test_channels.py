"""The field's observers, against the FDA's own results and against dense algebra."""

import numpy as np
import pytest
from scipy.special import eval_laguerre

import prewhiten
from oracles import relative_error
from prewhiten.observers.channels import FAMILIES, Grid, laguerre_gauss
from prewhiten.stats.channelized import ideal_figure

LG = f"cho-lg:width={28 / 3},mean=remove"
ROI = "146:177,146:177"


@pytest.fixture
def scans(outside_data):
    folder = outside_data / "ct-phantom/dose_100"
    return [folder / f"signal_{name}" for name in ("absent", "present")]


@pytest.fixture
def outputs(scans):
    """Five Laguerre-Gauss outputs for each region, less its mean."""
    channels = laguerre_gauss(Grid.about((31, 31), 15, 15), 28 / 3, 5)
    channels -= channels.mean(axis=(1, 2), keepdims=True)
    raw = [[np.fromfile(file, "<i2") for file in sorted(one.glob("*.raw"))] for one in scans]
    regions = np.reshape(raw, (2, 10, 256, 256))[..., 146:177, 146:177]
    return np.tensordot(regions, channels, ((2, 3), (1, 2)))


@pytest.fixture
def noisy(rng):
    """Sequences whose frames are correlated, with a signal that grows."""
    cases = rng.normal(size=(2, 60, 3, 12, 15)) + rng.normal(size=(2, 60, 1, 12, 15)) + 10
    cases[1, :, :, 5:7, 6:9] += np.array([0.2, 0.6, 1.0])[:, None, None]
    return cases


def textbook_channels(shape, width, count):
    y, x = (np.arange(size) - (size - 1) / 2 for size in shape)
    z = 2 * np.pi * (y[:, None] ** 2 + x**2).ravel() / width**2
    return np.stack([np.exp(-z / 2) * eval_laguerre(j, z) for j in range(count)])


def dense_template(channels, absent, present):
    outputs = [one.reshape(len(one), -1) @ channels.T for one in (absent, present)]
    covariance = sum(np.cov(one.T) for one in outputs) / 2
    return np.linalg.solve(covariance, outputs[1].mean(0) - outputs[0].mean(0)) @ channels


class TestFdaValues:
    """LCD_CT and IQmodelo gave these in Octave, on the FDA's simulated CT scans."""

    @pytest.mark.parametrize(
        ("observer", "auc", "d_prime"),
        [
            (LG, 0.72, 0.73976391),
            ("cho-dog:mean=remove", 0.40, -0.28241559),
            ("cho-dog:set=sparse,mean=remove", 0.76, 1.02261408),
            ("cho-gabor:mean=remove", 0.80, 0.48297008),
            ("npw:mean=remove", 0.0, -3.85143168),
            ("npwe", 0.0, -3.70712864),
        ],
    )
    def test_held_out(self, scans, observer, auc, d_prime):
        (result,) = prewhiten.evaluate(*scans, measured=True, observer=observer, roi=ROI).results
        assert (result.auc, result.d_prime) == pytest.approx((auc, d_prime), abs=1e-8)

    def test_ideally_trained(self, scans):
        (result,) = prewhiten.evaluate(*scans, measured=True, observer=LG, roi=ROI).results
        figure = result.ideally_trained
        expected = 1.76341168, 0, 2.84859205
        assert (figure.d_prime, *figure.interval) == pytest.approx(expected, abs=1e-8)

    def test_known_signal(self, outputs):
        figure = ideal_figure(*outputs, np.array([30.0, 0, 0, 0, 0]))
        expected = 2.41631798, 1.64512947, 3.44677906
        assert (figure.d_prime, *figure.interval) == pytest.approx(expected, abs=1e-8)

    def test_fixed_template(self, outputs):
        result = prewhiten.roc(*outputs[..., 0])
        found = result.unbiased_d_prime, *result.d_prime_interval, result.auc, *result.auc_interval
        expected = 0.61255002, -0.26945534, 1.53201887, 0.66, 0.39065152, 0.85460222
        assert found == pytest.approx(expected, abs=1e-8)


class TestChannels:
    def test_laguerre_gauss_channels_are_orthonormal(self):
        channels = laguerre_gauss(Grid.about((101, 90), 50, 44.5), 12, 8).reshape(8, -1)
        assert channels @ channels.T == pytest.approx(np.eye(8), abs=1e-10)

    @pytest.mark.parametrize("size", [255, 256])
    def test_the_two_differences_of_gaussians_agree_but_for_their_numbering(self, size):
        grid = Grid.about((size, size), (size - 1) / 2, (size - 1) / 2)
        sampled, closed = (
            FAMILIES["cho-dog"].make(grid, {"set": "dense", "convention": name})
            for name in ("lcd-ct", "iqmodelo")
        )
        assert relative_error(sampled[4] / np.linalg.norm(sampled[4]), closed[3]) < 1e-9

    @pytest.mark.parametrize(("name", "count"), [("lcd-ct", 16), ("iqmodelo", 40)])
    def test_gabor_channels_pass_their_octave(self, name, count):
        channels = FAMILIES["cho-gabor"].make(
            Grid.about((256, 256), 128, 128), {"convention": name}
        )
        assert len(channels) == count
        spectrum = np.abs(np.fft.rfft2(channels[0 if name == "lcd-ct" else 20]))[0]
        assert spectrum[[16, 32]] / spectrum[24] == pytest.approx([0.5, 0.5], abs=0.01)


class TestTemplates:
    def test_frames_jointly(self, noisy):
        fitted = prewhiten.fit(*noisy, measured=True, observer="cho-lg:width=6,count=3")
        channels = np.kron(np.eye(3), textbook_channels((12, 15), 6, 3))
        assert relative_error(fitted.template.ravel(), dense_template(channels, *noisy)) < 1e-10

    def test_frames_summed(self, noisy):
        fitted = prewhiten.fit(*noisy, measured=True, observer="cho-lg:width=6,frames=summed")
        channels = np.tile(textbook_channels((12, 15), 6, 5), 3)
        assert relative_error(fitted.template.ravel(), dense_template(channels, *noisy)) < 1e-10

    def test_frames_stepwise(self, noisy):
        fitted = prewhiten.fit(*noisy, measured=True, observer="cho-lg:width=6,frames=stepwise")
        channels, each = textbook_channels((12, 15), 6, 5), np.zeros((3, 3, 180))
        for j in range(3):
            each[j, j] = dense_template(channels, *noisy[:, :, j])
        expected = dense_template(each.reshape(3, -1), *noisy)
        assert relative_error(fitted.template.ravel(), expected) < 1e-10

    @pytest.mark.parametrize(
        ("cases", "profile", "way", "least"),
        [
            (200, [1, 1], "joint", 0.8),
            (31, [1, 1], "stepwise", 0.65),
            (7, [1, 1], "summed", 0.5),
            (7, [1, -1], "stepwise", 0),
        ],
    )
    def test_by_default_the_frames_are_combined_as_the_cases_allow(
        self, rng, cases, profile, way, least
    ):
        """In white noise the ideal template is the signal. 12 frames give 60 outputs."""
        signal = np.tile(profile, 6)[:, None] * textbook_channels((12, 15), 11 / 3, 1)
        signal = signal.reshape(12, 12, 15) / np.linalg.norm(signal)
        absent, present = rng.normal(size=(2, cases, *signal.shape))
        fitted = prewhiten.fit(
            absent, present + signal, signal=signal, measured=True, observer="cho-lg"
        )
        assert fitted.provenance["settings"]["frames"] == way
        assert np.sum(fitted.template * signal) > least * np.linalg.norm(fitted.template)

    def test_noiseless_cases_with_objects(self, rng):
        absent = rng.uniform(5, 50, (20, 2, 7, 8))
        present = absent[:, None] + rng.uniform(0, 3, (4, 2, 7, 8))
        fitted = prewhiten.fit(absent, present, read_noise=2, observer="cho-lg:width=4,count=3")
        flat, objects = absent.reshape(20, -1), present.mean(0).reshape(4, -1)
        covariance = np.diag(4 + flat.mean(0)) + np.cov(flat.T) + np.cov(objects.T)
        u = np.kron(np.eye(2), textbook_channels((7, 8), 4, 3))
        expected = np.linalg.solve(u @ covariance @ u.T, u @ (objects.mean(0) - flat.mean(0))) @ u
        assert relative_error(fitted.template.ravel(), expected) < 1e-10

    @pytest.mark.parametrize("observer", ["cho-lg", "cho-dog", "cho-gabor", "npw", "npwe"])
    def test_a_region_is_the_same_as_cutting_it_out(self, noisy, observer):
        whole = prewhiten.fit(*noisy, measured=True, observer=observer, roi="1:10,3:14")
        cut = prewhiten.fit(*noisy[..., 1:10, 3:14], measured=True, observer=observer)
        assert relative_error(whole.template, cut.template) < 1e-6

    def test_the_centre_counts_in_the_whole_image(self, noisy):
        observer = "cho-lg:count=1,row=4,column=9,frames=summed"
        fitted = prewhiten.fit(*noisy, measured=True, observer=observer, roi="2:,3:")
        assert np.unravel_index(np.abs(fitted.template[0]).argmax(), (10, 12)) == (2, 6)

    def test_the_eye_filters_twice(self):
        wave = np.tile(np.cos(2 * np.pi * np.arange(50) / 10), (8, 1))  # 5 cycles a degree
        fitted = prewhiten.fit(
            [wave, -wave], signal=wave, measured=True, observer="npwe:eye=victre"
        )
        assert fitted.template == pytest.approx((5**1.9 * np.exp(-2 * 5**0.5)) ** 2 * wave)

    def test_the_settings_are_recorded_and_saved(self, noisy, tmp_path):
        prewhiten.fit(*noisy, measured=True, observer="CHO-LG: count=2").save(tmp_path / "w.npz")
        loaded = prewhiten.load(tmp_path / "w.npz")
        assert loaded.name == "cho-lg:count=2"
        expected = {"width": 11 / 3, "row": 5.5, "column": 7, "mean": "keep", "frames": "joint"}
        assert loaded.provenance["settings"].items() >= expected.items()

    @pytest.mark.parametrize(
        ("observer", "message"),
        [
            ("cho-lg:a=3", "no setting 'a'. Its settings are width, count"),
            ("cho-lg:width=9,3", "decimals with a point"),
            ("cho-lg:width=nan", "give a number from"),
            ("cho-lg:count=2.5", "give a whole number"),
            ("cho-lg:count=2,count=3", "twice"),
            ("cho-dog:set=thin", "give dense or sparse"),
            ("hotelling:width=3", "takes none"),
            ("cho-lg:row=40", "outside the rows 0 to 11"),
        ],
    )
    def test_bad_settings(self, noisy, observer, message):
        with pytest.raises(prewhiten.InputError, match=message):
            prewhiten.fit(*noisy, measured=True, observer=observer)


class TestIdeallyTrained:
    @pytest.mark.parametrize("is_known", [False, True])
    def test_the_interval_covers_the_truth(self, rng, is_known):
        signal, covered = np.array([1.2, 0.9, 0, 0]), 0
        for _ in range(400):
            absent, present = rng.normal(size=(12, 4)), rng.normal(size=(9, 4)) + signal
            low, high = ideal_figure(absent, present, signal if is_known else None).interval
            covered += low <= 1.5 <= high
        assert 0.92 < covered / 400 < 0.98

    def test_only_fixed_channels_have_one(self, noisy):
        names = ["cho-lg", "cho-lg:frames=stepwise", "auto", "npw", "hotelling"]
        results = prewhiten.evaluate(*noisy, measured=True, observer=names).results
        assert [one.ideally_trained is not None for one in results] == [True] + 4 * [False]

    @pytest.mark.parametrize(
        ("change", "reason"),
        [
            (lambda a, p: {"absent": a, "present": a + (p - a).mean(0)}, "pairs share"),
            (lambda a, p: {"absent": a, "present": p, "groups": np.arange(60) // 2}, "in groups"),
            (lambda a, p: {"absent": a[:8], "present": p[:8]}, "need more cases"),
        ],
    )
    def test_it_is_withheld_with_the_reason(self, noisy, change, reason):
        evaluation = prewhiten.evaluate(**change(*noisy), measured=True, observer="cho-lg")
        assert evaluation.results[0].ideally_trained is None
        assert reason in evaluation.method["cautions"][-1]

    @pytest.mark.parametrize(("size", "has_one"), [(1, True), (0.2, False), (3, False)])
    def test_a_given_signal_must_have_its_true_contrast(self, rng, size, has_one):
        signal = np.pad(np.full((5, 5), 0.5), 6)
        absent, present = rng.normal(size=(2, 60, 17, 17))
        evaluation = prewhiten.evaluate(
            absent, present + signal, signal=size * signal, measured=True, observer="cho-lg"
        )
        assert (evaluation.results[0].ideally_trained is not None) == has_one
        assert any("true contrast" in one for one in evaluation.method["cautions"]) != has_one


def test_a_signal_of_the_wrong_sign_is_pointed_out(rng):
    mask = np.pad(np.ones((3, 3)), 3)
    absent, present = rng.normal(size=(2, 60, 9, 9))
    options = {"signal": mask, "measured": True}
    evaluation = prewhiten.evaluate(absent, present - mask, observer="hotelling", **options)
    assert "sign" in evaluation.method["cautions"][-1]
    (overruled,) = prewhiten.evaluate(absent, present - mask, **options).results
    assert overruled.auc > 0.9
    assert "fitted spot" in overruled.fitted.provenance["choice"]["chosen"]


@pytest.mark.parametrize("observer", ["cho-lg", "cho-dog", "cho-gabor"])
def test_rounding_errors_do_not_pass_for_noise(rng, observer):
    absent, present = np.repeat(rng.normal(size=(2, 1, 16, 16)), 7, axis=1)
    with pytest.raises(prewhiten.InputError, match="never vary"):
        prewhiten.fit(absent, present, measured=True, observer=observer)


class TestVersus:
    def test_reconstructions_are_compared_case_by_case(self, noisy, rng):
        worse = noisy + 3 * rng.normal(size=noisy.shape)
        options = {"measured": True, "observer": ["npw", "cho-lg"]}
        both = prewhiten.evaluate(*noisy, versus=tuple(worse), **options)
        alone = [prewhiten.evaluate(*one, **options).results[0] for one in (noisy, worse)]
        assert [one.auc for one in both.results[::2]] == [one.auc for one in alone]
        scores = {str(k): (one.absent_scores, one.present_scores) for k, one in enumerate(alone)}
        (expected,) = prewhiten.compare(scores, groups=range(30))
        found = {(one.first, one.second): one.p_value for one in both.comparisons}
        assert len(found) == 4
        assert found["npw on first", "npw on second"] == expected.p_value

    def test_other_cases_are_refused(self, noisy):
        with pytest.raises(prewhiten.InputError, match="the same cases"):
            prewhiten.evaluate(*noisy, versus=tuple(noisy[:, 1:]), measured=True)


@pytest.mark.parametrize(("cases", "words"), [(6, "say anything"), (20, "rank"), (40, None)])
def test_too_few_cases_are_said_to_be(noisy, cases, words):
    cautions = prewhiten.evaluate(*noisy[:, :cases], measured=True, observer="npw").method[
        "cautions"
    ]
    assert [words in one for one in cautions] == [True] * bool(words)
