"""`auto` on measured images, judged by each template's true d′ in noise of a known spectrum."""

import re

import numpy as np
import pytest
from scipy.fft import dctn, idctn
from scipy.ndimage import gaussian_filter

import prewhiten
from oracles import relative_error
from prewhiten.observers import OBSERVERS
from prewhiten.observers.auto.discs import disc_batches

SHAPE = (24, 27)
Y, X = np.mgrid[: SHAPE[0], : SHAPE[1]] - np.array([11.5, 13])[:, None, None]
FREQUENCY = np.hypot(np.fft.fftfreq(SHAPE[0])[:, None], np.fft.fftfreq(SHAPE[1]))
SPECTRUM = (FREQUENCY + 0.03) ** -2
DISC = np.clip(4 - np.hypot(Y, X), 0, 1)


def noise(rng, *leading):
    return np.fft.ifft2(np.fft.fft2(rng.normal(size=(*leading, *SHAPE))) * SPECTRUM**0.5).real


def scaled(signal, d_prime):
    """So that the ideal observer has that d′."""
    return signal * d_prime / np.sqrt(np.sum(np.abs(np.fft.fft2(signal)) ** 2 / SPECTRUM) / X.size)


def true_d_prime(observer, signal):
    variance = np.sum(np.abs(np.fft.fft2(observer.template)) ** 2 * SPECTRUM) / X.size
    return np.sum(observer.template * signal) / np.sqrt(variance)


def chosen(observer):
    return observer.provenance["choice"]["chosen"]


@pytest.mark.parametrize("sign", [1, -1])
def test_a_few_cases_of_a_spot_come_near_the_ideal(rng, sign):
    signal = sign * scaled(DISC, 3)
    observer = prewhiten.fit(noise(rng, 12), noise(rng, 12) + signal, measured=True)
    assert observer.name == "auto"
    assert 2.4 < true_d_prime(observer, signal) <= 3


def test_a_spot_off_centre_is_found_and_placed_in_the_whole_image(rng):
    signal = scaled(np.roll(DISC, (5, -6), (0, 1)), 3)
    margin = ((0, 0), (10, 0), (20, 3))
    classes = np.pad(noise(rng, 30), margin), np.pad(noise(rng, 30) + signal, margin)
    observer = prewhiten.fit(*classes, measured=True, roi="10:,20:-3")
    assert true_d_prime(observer, signal) > 2.5
    assert "at 26.5,27)" in chosen(observer)


def test_the_data_overrule_the_spot(rng):
    signal = scaled(np.cos(X + Y / 2), 4)
    observer = prewhiten.fit(noise(rng, 300), noise(rng, 300) + signal, measured=True)
    assert "mean difference" in chosen(observer)
    assert true_d_prime(observer, signal) > 3


def test_the_data_overrule_stationary_noise(rng):
    deviation, signal = rng.choice([1.0, 30.0], SHAPE), 0.6 * DISC
    absent = deviation * rng.normal(size=(100, *SHAPE))
    observer = prewhiten.fit(absent, signal=signal, measured=True)
    assert chosen(observer).startswith("pixelwise")
    found = np.sum(observer.template * signal) / np.linalg.norm(observer.template * deviation)
    assert found > 0.9 * np.linalg.norm(signal / deviation)


def test_exact_pairs_tell_the_signal(rng):
    absent, signal = noise(rng, 10), scaled(rng.normal(size=SHAPE), 2)
    observer = prewhiten.fit(absent, absent + signal, measured=True)
    assert true_d_prime(observer, signal) > 1.85


def test_the_stationary_template_against_dense_algebra(rng):
    absent = noise(rng, 30) + 20 * rng.normal(size=(30, 1, 1)) * (X > 4)
    observer = prewhiten.fit(absent, signal=DISC, measured=True)
    assert chosen(observer) == "stationary plus low-rank covariance, on the given signal"

    cosines = dctn(absent - absent.mean(axis=0), axes=(1, 2), norm="ortho")
    power = np.sum(cosines**2, axis=0) / 29
    spectrum = np.exp(gaussian_filter(np.log(power), 1, mode="nearest"))
    spectrum *= np.mean(power / spectrum)
    spectrum[0, 0] = power[0, 0]
    spectrum = np.maximum(spectrum, 0.015 * np.quantile(spectrum, 0.95))
    white = (cosines / np.sqrt(spectrum)).reshape(30, -1)
    sample, p = white.T @ white / 29, X.size
    t1, t2 = np.trace(sample), np.sum(sample**2)
    rho = ((1 - 2 / p) * t2 + t1**2) / ((30 - 2 / p) * (t2 - t1**2 / p))
    right = (dctn(DISC, norm="ortho") / np.sqrt(spectrum)).ravel()
    solved = np.linalg.solve(rho * np.eye(p) + (1 - rho) * sample, right).reshape(SHAPE)
    assert rho < 1
    assert relative_error(observer.template, idctn(solved / np.sqrt(spectrum), norm="ortho")) < 1e-9


def test_slices_with_a_lesion_in_the_middle(rng):
    signal = scaled(DISC * np.array([0, 0, 0.5, 1, 0.5, 0, 0])[:, None, None], 3)
    observer = prewhiten.fit(noise(rng, 15, 7), noise(rng, 15, 7) + signal, measured=True)
    assert true_d_prime(observer, signal) > 2.4


def test_a_spot_that_grows_on_a_background_that_the_frames_share(rng):
    signal = 0.8 * DISC * np.linspace(0, 1, 5)[:, None, None]
    ideal = np.linalg.norm(signal - signal.mean(axis=0))
    for _ in range(3):
        absent, present = 5 * noise(rng, 2, 15, 1) + rng.normal(size=(2, 15, 5, *SHAPE))
        w = prewhiten.fit(absent, present + signal, measured=True).template
        shared = 25 * np.sum(np.abs(np.fft.fft2(w.sum(axis=0))) ** 2 * SPECTRUM) / X.size
        assert np.sum(w * signal) / np.sqrt(np.sum(w**2) + shared) > 0.85 * ideal


def test_pairs_that_share_a_background_but_not_their_noise_are_not_exact(rng):
    lumps = 300 * gaussian_filter(rng.normal(size=(15, *SHAPE)), (0, 4, 4))
    absent, present = lumps + rng.normal(size=(2, 15, *SHAPE))
    assert "fitted spot" in chosen(prewhiten.fit(absent, present + DISC, measured=True))


def test_absent_cases_alone_cannot_vouch_for_a_signal_that_is_too_sharp(rng):
    smooth = gaussian_filter(rng.normal(size=(480, 60, 60)), (0, 1.5, 1.5))
    cases = smooth[:, : SHAPE[0], : SHAPE[1]]
    found = []
    for name in ("auto", "hotelling"):
        observer = prewhiten.fit(cases[:80], signal=DISC, measured=True, observer=name)
        gap = np.sum(observer.template * gaussian_filter(DISC, 1))
        found.append(gap / observer.score(cases[80:]).std())
    assert found[0] > 0.8 * found[1]


def test_noise_in_the_present_class_alone(rng):
    present = rng.normal(size=(10, *SHAPE)) + DISC
    observer = prewhiten.fit(np.zeros_like(present), present, measured=True)
    assert np.sum(observer.template * DISC) > 0


def test_images_whose_means_were_removed(rng):
    signal = scaled(DISC, 3)
    classes = [one - one.mean(axis=(1, 2), keepdims=True) for one in noise(rng, 2, 20)]
    classes[1] += signal - signal.mean()
    assert true_d_prime(prewhiten.fit(*classes, measured=True), signal) > 2.4


@pytest.mark.parametrize(("unit", "offset"), [(1e-30, 0), (1e30, 0), (-1, 1e4)])
def test_the_unit_does_not_matter(rng, unit, offset):
    classes = np.stack([noise(rng, 10), noise(rng, 10) + scaled(DISC, 3)])
    plain, other = (
        prewhiten.fit(*one, measured=True).template for one in (classes, classes * unit + offset)
    )
    other = np.sign(unit) * other / np.abs(other).max()
    assert relative_error(other, plain / np.abs(plain).max()) < 1e-7


@pytest.mark.parametrize("shape", [(2, 1, 1), (2, 5, 5), (3, 1, 9), (4, 2, 2, 2), (7, 60, 3, 4)])
def test_tiny_inputs(rng, shape):
    absent, present = rng.normal(size=shape), rng.normal(size=(shape[0] + 1, *shape[1:])) + 50
    observer = prewhiten.fit(absent, present, measured=True)
    assert observer.score(present).mean() > observer.score(absent).mean()


def test_the_least_memory_gives_the_same_template(rng, tmp_path):
    paths = tmp_path / "a.npy", tmp_path / "p.npy"
    np.save(paths[0], noise(rng, 40, 30))
    np.save(paths[1], noise(rng, 40, 30) + scaled(DISC, 1))
    with pytest.raises(prewhiten.InputError, match="needs at least") as refusal:
        prewhiten.fit(*paths, measured=True, memory="100K")
    least = re.search(r"at least (\d+M)", str(refusal.value))[1]
    bounded, free = (prewhiten.fit(*paths, measured=True, memory=size) for size in (least, None))
    assert relative_error(bounded.template, free.template) < 1e-9


def test_the_test_cases_have_no_say(rng):
    absent, present = noise(rng, 20), noise(rng, 20) + scaled(DISC, 2)
    (result,) = prewhiten.evaluate(absent, present, measured=True).results
    alone = prewhiten.fit(absent[:10], present[:10], measured=True)
    assert np.array_equal(result.fitted.template, alone.template)


def test_with_no_signal_every_observer_is_at_chance(outside_data):
    """Both classes are signal-absent scans, cut into sixteen regions of the phantom."""
    files = sorted((outside_data / "ct-phantom/dose_100/signal_absent").glob("*.raw"))
    scans = np.reshape([np.fromfile(file, "<i2") for file in files], (10, 256, 256))
    corners = range(70, 186, 29)
    regions = [f"{y}:{y + 29},{x}:{x + 29}" for y in corners for x in corners]
    names = [*OBSERVERS]
    study = prewhiten.evaluate(
        scans[::2], scans[1::2], measured=True, observer=names, roi=regions, train_fraction=0.6
    )
    areas = np.reshape([one.auc for one in study.results], (16, len(names)))
    assert (np.abs(areas.mean(axis=0) - 0.5) < 3 * areas.std(axis=0, ddof=1) / 4).all()


def test_smooth_scans_do_not_mislead_it():
    """Their high frequencies hold only what leaks from a region's edges."""
    absent, present = prewhiten.simulate.ct(scans=330, kernel="smooth")
    options = {"measured": True, "roi": "82:111,18:47", "train_fraction": 30 / 330}
    auto, channels = prewhiten.evaluate(
        absent, present, observer=["auto", "cho-lg"], **options
    ).results
    assert auto.d_prime > max(1.3, 0.95 * channels.d_prime)


@pytest.mark.parametrize("name", ["auto", "cho-lg", "npw"])
def test_asking_for_a_covariance_points_to_hotelling(rng, name):
    observer = prewhiten.fit(*noise(rng, 2, 10), measured=True, observer=name)
    with pytest.raises(prewhiten.InputError, match="observer='hotelling'"):
        _ = observer.covariance


def test_a_given_signal_that_is_out_of_place_is_overruled(rng):
    signal = scaled(DISC, 3)
    classes = noise(rng, 40), noise(rng, 40) + signal
    observer = prewhiten.fit(*classes, signal=np.roll(DISC, (2, 2), (0, 1)), measured=True)
    assert true_d_prime(observer, signal) > 2.6
    assert "at 11.5,13)" in chosen(observer)


@pytest.mark.parametrize("place", [(0, 0), (3, 5), (11, 13)])
def test_a_hot_pixel_is_passed_over(rng, place):
    signal, classes = scaled(DISC, 3), noise(rng, 2, 15)
    classes[(..., *place)] += 1e4 * rng.normal(size=(2, 15))
    observer = prewhiten.fit(classes[0], classes[1] + signal, signal=signal, measured=True)
    assert observer.template[place] == 0
    assert true_d_prime(observer, signal) > 2.8


def test_many_cases_need_fewer_folds(rng):
    absent, present = rng.normal(size=(2, 1000, 3, 3))
    observer = prewhiten.fit(absent, present + 1, measured=True)
    assert observer.provenance["choice"]["folds"] == 2


@pytest.mark.parametrize("shape", [(12, 15), (13, 16), (1, 9)])
def test_a_discs_energy_against_its_cosine_transform(rng, shape):
    (discs,), weights = disc_batches(shape), rng.uniform(size=(2, *shape))
    fy, fx = np.fft.fftfreq(shape[0])[:, None], np.fft.rfftfreq(shape[1])
    to_middle = np.exp(-1j * np.pi * (fy * (shape[0] - 1) + fx * (shape[1] - 1)))
    cosines = dctn(np.fft.irfft2(discs.transforms * to_middle, shape), axes=(1, 2), norm="ortho")
    expected = np.einsum("dyx,syx->ds", cosines**2, weights)
    assert discs.energies(np.float32(weights)) == pytest.approx(expected, rel=1e-5)


def test_a_spot_far_above_the_noise(rng):
    absent, present = 1e-30 * rng.normal(size=(2, 10, *SHAPE))
    w = prewhiten.fit(absent, present + 2.0 * (DISC == 1), measured=True).template
    assert np.sum(w * DISC) > 0.5 * np.linalg.norm(w) * np.linalg.norm(DISC)


def test_channels_near_a_small_spot_are_those_of_the_whole_region(rng, monkeypatch):
    absent, present = rng.normal(size=(2, 20, 2, 70, 80))
    present[..., 12:14, 60:62] += 3

    def merits():
        observer = prewhiten.fit(absent, present, measured=True, roi="5:,10:")
        return observer.provenance["choice"]["merits"]

    near = merits()
    monkeypatch.setattr("prewhiten.observers.auto.measured_candidates._REACH", 1000)
    assert near == pytest.approx(merits(), rel=1e-4)  # the narrowest are ill-conditioned


def test_a_wide_spot_in_a_large_image(rng):
    disc = np.hypot(*np.mgrid[:120, :130] - np.array([59.5, 64.5])[:, None, None]) < 25
    absent, present = rng.normal(size=(2, 10, *disc.shape))
    w = prewhiten.fit(absent, present + 0.07 * disc, measured=True).template
    assert np.sum(w * disc) > 0.85 * np.linalg.norm(w) * np.linalg.norm(disc)
