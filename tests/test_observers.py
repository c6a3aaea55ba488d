"""The three observers, scoring, and the covariance from measured images."""

import pickle

import numpy as np
import pytest

import prewhiten
from oracles import paper_template, relative_error, speckle


@pytest.fixture
def classes(rng):
    absent = speckle(rng, 14, (4, 9, 10))
    return absent, absent + speckle(rng, 14, (4, 9, 10), 3.0)


def test_spatial_hotelling_has_read_noise_once(classes):
    template = prewhiten.fit(*classes, read_noise=3.0, observer="spatial-hotelling").template
    expected = paper_template(*(cases.sum(axis=1) for cases in classes), 3.0)
    assert relative_error(template, np.stack([expected] * 4)) < 1e-10


def test_matched_filter_is_the_summed_signal(classes):
    template = prewhiten.fit(*classes, read_noise=3.0, observer="matched-filter").template
    expected = (classes[1] - classes[0]).mean(axis=0).sum(axis=0)
    assert relative_error(template, np.stack([expected] * 4)) < 1e-12


def test_time_does_not_help_with_independent_alike_frames(rng):
    """With every pairing of four images, the sample statistics are those of independent frames."""
    images = speckle(rng, 4, (5, 6))
    absent = np.array([[first, second] for first in images for second in images])
    signal = rng.uniform(size=(5, 6))
    temporal, spatial = (
        prewhiten.fit(absent, signal=signal, read_noise=0, observer=name).template
        for name in ("hotelling", "spatial-hotelling")
    )
    assert relative_error(temporal, spatial) < 1e-10


@pytest.mark.parametrize("name", ["hotelling", "spatial-hotelling", "matched-filter"])
def test_a_score_is_the_template_times_the_case(backend, classes, name):
    observer = prewhiten.fit(*classes, read_noise=1.0, observer=name)
    expected = (observer.template * classes[1]).sum(axis=(1, 2, 3))
    scores = observer.score(classes[1])
    np.testing.assert_allclose(scores, expected, rtol=1e-11)
    assert observer.score(classes[1][5]) == scores[5]
    assert isinstance(observer.score(classes[1][5]), float)
    assert observer.score(classes[1].reshape(7, 2, 4, 9, 10)).shape == (7, 2)


def test_long_cases_are_scored_in_pieces(backend, rng):
    cases, template = rng.standard_normal((21, 3, 50, 47)), rng.standard_normal((3, 50, 47))
    scores = prewhiten.Observer("template", template).score(cases, threads=3)
    np.testing.assert_allclose(scores, np.tensordot(cases, template, 3), atol=1e-11)


def test_long_exposure_observers_take_summed_images(classes):
    observer = prewhiten.fit(*classes, read_noise=1.0, observer="spatial-hotelling")
    scores, summed = observer.score(classes[0]), classes[0].sum(axis=1)
    assert observer.score(summed[0]) == pytest.approx(scores[0], rel=1e-11)
    with pytest.raises(ValueError, match="how many frames"):
        observer.score(classes[0].reshape(-1, 9, 10))
    np.testing.assert_allclose(observer.score(summed[:4, None]), scores[:4], rtol=1e-11)
    with pytest.raises(ValueError, match="takes cases of 4 x 9 x 10"):
        prewhiten.fit(*classes, read_noise=1.0).score(summed[0])


@pytest.mark.parametrize("roi", ["2:7,-6:", np.s_[2:7, 4:]])
def test_a_region_is_the_same_as_cropping(rng, classes, roi):
    sigma = rng.uniform(1, 2, (9, 10))
    cropped = [cases[..., 2:7, 4:].copy() for cases in classes]
    classes[0][3, 1, 0, 0] = sigma[0, 0] = np.nan  # outside the region
    observer = prewhiten.fit(
        np.ma.masked_invalid(classes[0]), classes[1], read_noise=sigma, roi=roi
    )
    expected = prewhiten.fit(*cropped, read_noise=sigma[2:7, 4:])
    assert np.array_equal(observer.template, expected.template)
    assert np.array_equal(observer.score(classes[0]), expected.score(cropped[0]))
    assert np.array_equal(observer.score(cropped[0]), expected.score(cropped[0]))


def test_frames_regroup_a_stack(classes):
    stacks = [cases.reshape(-1, 9, 10) for cases in classes]
    observer = prewhiten.fit(*stacks, read_noise=1.0, frames=4)
    assert np.array_equal(observer.template, prewhiten.fit(*classes, read_noise=1.0).template)
    assert np.array_equal(observer.score(stacks[0], frames=4), observer.score(classes[0]))


def test_observers_can_be_sent_to_other_processes(classes):
    observer = prewhiten.fit(*classes, read_noise=1.0)
    assert np.array_equal(pickle.loads(pickle.dumps(observer)).template, observer.template)


class TestMeasured:
    @staticmethod
    def noise(rng, pixels=400, modes=4):
        """A sampler of Gaussian noise with unequal variances and strong modes; its covariance."""
        sigma = 10 ** rng.uniform(-1, 1, pixels)
        patterns = rng.standard_normal((modes, pixels)) * sigma

        def draw(cases):
            white = rng.standard_normal((cases, pixels)) * sigma
            return (white + rng.standard_normal((cases, modes)) @ patterns).reshape(cases, 20, -1)

        return draw, np.diag(sigma**2) + patterns.T @ patterns

    def test_solves_a_blend_of_the_sample_covariance_and_a_diagonal(self, backend, rng):
        draw, _ = self.noise(rng)
        absent, present = draw(30) - 50, draw(21) - 49
        observer = prewhiten.fit(absent, present, measured=True, observer="hotelling")
        residuals = np.concatenate([x - x.mean(axis=0) for x in (absent, present)]).reshape(51, -1)
        sample = residuals.T @ residuals / 49
        first_column = observer.covariance.multiply(np.eye(400)[0]).ravel()
        kept = first_column[1] / sample[0, 1]
        dense = np.diag(observer.covariance.diagonal.ravel()) + kept * sample
        signal = (present.mean(axis=0) - absent.mean(axis=0)).ravel()
        assert 0.5 < kept < 1
        assert relative_error(observer.template.ravel(), np.linalg.solve(dense, signal)) < 1e-10

        # Equation 23 of Chen et al., on the dense matrix.
        scale = observer.covariance.diagonal.ravel() ** -0.5
        white = sample * np.outer(scale, scale)
        trace, squares = np.trace(white), np.sum(white**2)
        rho = ((1 - 2 / 400) * squares + trace**2) / ((50 - 2 / 400) * (squares - trace**2 / 400))
        assert 1 - kept == pytest.approx(rho, rel=1e-9)

    @pytest.mark.parametrize("paired", [False, True])
    def test_comes_near_the_ideal_observer(self, rng, paired):
        draw, covariance = self.noise(rng)
        absent, signal = draw(200), draw(1)[0] + draw(1)[0]
        present = (absent if paired else draw(200)) + signal
        w = prewhiten.fit(
            absent, present, signal=signal, measured=True, observer="hotelling"
        ).template.ravel()
        s = signal.ravel()
        ideal = np.sqrt(s @ np.linalg.solve(covariance, s))
        assert w @ s / np.sqrt(w @ covariance @ w) > 0.6 * ideal
        assert s @ s / np.sqrt(s @ covariance @ s) < 0.2 * ideal

    def test_white_noise_gives_the_matched_filter(self, rng):
        absent, signal = rng.normal(0, 2, (10, 40, 40)), rng.uniform(size=(40, 40))
        template = prewhiten.fit(
            absent, absent + signal, measured=True, observer="hotelling"
        ).template
        assert relative_error(template, signal / 4) < 0.1

    @pytest.mark.parametrize(("unit", "offset"), [(1e-30, 0), (1e30, 0), (1, -1000)])
    def test_units_do_not_matter(self, rng, unit, offset):
        draw, _ = self.noise(rng)
        absent, present = draw(12), draw(12) + 1
        plain = prewhiten.fit(absent, present, measured=True, observer="hotelling").template
        other = prewhiten.fit(
            absent * unit + offset, present * unit + offset, measured=True, observer="hotelling"
        )
        assert relative_error(other.template * unit, plain) < 1e-10

    def test_rounding_errors_in_a_mask_are_not_low_noise(self, rng):
        clean, signal = rng.normal(size=(40, 8, 8)), np.ones((8, 8))
        clean[:, :3] = 0
        filtered = np.fft.ifft2(np.fft.fft2(clean)).real
        assert filtered[:, :3].any()
        one, other = (
            prewhiten.fit(x, signal=signal, measured=True, observer="hotelling")
            for x in (filtered, clean)
        )
        assert relative_error(one.template, other.template) < 1e-10

    def test_pixels_that_never_vary_get_no_weight(self, rng):
        absent, present = rng.normal(size=(2, 15, 8, 8))
        absent[:, 0], present[:, 0] = 0.1, 0.1
        template = prewhiten.fit(absent, present[:11], measured=True, observer="hotelling").template
        assert abs(template[0]).max() < 1e-30
        assert template[1:].all()
