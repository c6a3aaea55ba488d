"""The Hotelling template against dense algebra."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import prewhiten
from oracles import condition_of_q, paper_template, refined_solve, relative_error, speckle
from oracles import paper_model as model

TOLERANCE = 1e-10


@pytest.mark.parametrize(
    ("cases", "shape"),
    [
        (2, (1, 1)),
        (2, (3, 5, 7)),
        (7, (17, 31)),
        (16, (2, 16, 16)),
        (25, (3, 13, 11)),
        (49, (1, 257)),
        (97, (2, 3, 5)),
        (211, (3, 19, 9)),
        (211, (1, 1)),
        (523, (2, 9, 13)),
    ],
)
def test_matches_a_dense_solve(backend, route, rng, cases, shape):
    absent = speckle(rng, cases, shape)
    present = speckle(rng, cases + 3, shape) + 1
    observer = prewhiten.fit(absent, present, read_noise=2.0)
    assert observer.provenance["backend"] == backend
    assert observer.template.shape == shape
    assert relative_error(observer.template, paper_template(absent, present, 2.0)) < TOLERANCE


@pytest.mark.parametrize(
    ("cases", "shape", "modes"),
    [
        (40, (2, 15, 17), None),
        (40, (2, 15, 17), 3),
        (90, (5, 7), None),
        (90, (5, 7), 4),
        (300, (7, 9), None),
        (300, (7, 9), 4),
    ],
)
@pytest.mark.parametrize("condition", [1e6, 1e9, 1e11])
def test_bright_stars_keep_a_faint_planet(backend, route, rng, cases, shape, modes, condition):
    absent = speckle(rng, cases, shape, 1e6, modes)
    absent *= condition / condition_of_q(absent, 1.0)
    assert condition_of_q(absent, 1.0) == pytest.approx(condition, rel=0.2)
    present = absent + rng.uniform(0, 1, absent.shape) * 1e-6 * absent.mean()
    template = prewhiten.fit(absent, present, read_noise=1.0).template
    assert relative_error(template, paper_template(absent, present, 1.0)) < TOLERANCE


def test_many_cases_take_the_coarse_route_by_default(backend, rng):
    absent = speckle(rng, 300, (3, 20, 21))
    observer = prewhiten.fit(absent, absent + 1, read_noise=1.0)
    solver = observer.provenance["solver"]
    assert solver["gram"] == ("exact" if backend == "portable" else "coarse")
    assert solver["passes"] <= 5
    assert relative_error(observer.template, paper_template(absent, absent + 1, 1.0)) < TOLERANCE


def test_falls_back_when_rounding_swamps_the_faint_modes(rng):
    absent = speckle(rng, 256, (30, 30), 1e13, modes=1)
    absent += speckle(rng, 256, (30, 30), 1e7)
    signal = rng.uniform(0, 1, (30, 30))
    observer = prewhiten.fit(absent, signal=signal, read_noise=1.0)
    diagonal, rows, _ = model(absent, absent, 1.0)
    assert observer.provenance["solver"]["gram"] == "exact"
    expected = refined_solve(diagonal, rows, signal.ravel())
    assert relative_error(observer.template.ravel(), expected) < TOLERANCE


@pytest.mark.parametrize(
    "noise", [{"read_noise": 1.0}, {"measured": True, "observer": "hotelling"}]
)
def test_many_cases_of_few_pixels_need_no_matrix_of_the_cases(rng, noise):
    absent = speckle(rng, 4000, (5, 6))
    observer = prewhiten.fit(absent, absent + 1, memory="80M", **noise)  # that matrix is 128 MB
    assert relative_error(observer.covariance.multiply(observer.template), np.ones((5, 6))) < 1e-9


@pytest.mark.parametrize("dtype", ["f8", "f4", "u2"])
@pytest.mark.parametrize("shape", [(5, 7), (3, 19, 9)])
def test_small_arrays_give_what_the_general_route_does(rng, shape, dtype):
    absent, present = (speckle(rng, count, shape).astype(dtype) for count in (41, 37))
    small, general = (prewhiten.fit(absent, present, read_noise=2, memory=m) for m in (None, "1G"))
    assert np.array_equal(small.template, general.template)
    assert small.provenance == general.provenance
    assert np.array_equal(
        small.covariance.inverse_block(0, 0), general.covariance.inverse_block(0, 0)
    )


@pytest.mark.parametrize("noise_shape", [(9, 11), (3, 9, 11)])
def test_read_noise_map(rng, noise_shape):
    absent, sigma = speckle(rng, 12, (3, 9, 11)), rng.uniform(0, 9, noise_shape)
    template = prewhiten.fit(absent, absent + 1, read_noise=sigma).template
    assert relative_error(template, paper_template(absent, absent + 1, sigma)) < TOLERANCE


@pytest.mark.parametrize("shape", [(3, 9, 11), (18, 17)])
def test_object_variability(backend, route, rng, shape):
    absent = speckle(rng, 13, shape)
    present = absent[:, None] + speckle(rng, 6, shape, 30.0)
    template = prewhiten.fit(absent, present, read_noise=1.5).template
    assert relative_error(template, paper_template(absent, present, 1.5)) < TOLERANCE
    assert relative_error(template, paper_template(absent, present.mean(axis=1), 1.5)) > 0.1


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("kind", ["f2", "f4", "f8", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"])
def test_every_type_and_byte_order(backend, rng, kind, order):
    values = rng.integers(0 if kind[0] == "u" else -9, 120, (2, 19, 2, 13, 23))
    absent, present = values.astype(order + kind)
    observer = prewhiten.fit(absent, present, read_noise=4.0)
    assert np.array_equal(
        observer.template, prewhiten.fit(*values.astype(float), read_noise=4.0).template
    )
    expected = (values[1] * observer.template).sum(axis=(1, 2, 3))
    np.testing.assert_allclose(observer.score(present), expected, rtol=1e-12, atol=1e-12)


def _unaligned(array):
    room = np.empty(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    room[...] = array
    return room


@pytest.mark.parametrize(
    "layout",
    [
        np.asfortranarray,
        _unaligned,
        lambda array: array[::-1, :, ::-1, ::-1],
        lambda array: array[::2, 1:, 2:-1, ::3],
        lambda array: array.swapaxes(2, 3),
        lambda array: array[..., :1],
        lambda array: np.broadcast_to(array[:, :1], array.shape),
        list,
    ],
)
def test_any_memory_layout(rng, layout):
    absent, present = (layout(speckle(rng, 10, (3, 16, 20))) for _ in range(2))
    expected = prewhiten.fit(np.array(absent, order="C"), np.array(present), read_noise=1.0)
    assert np.array_equal(
        prewhiten.fit(absent, present, read_noise=1.0).template, expected.template
    )


@pytest.mark.parametrize("threads", [2, 3, 7])
@pytest.mark.parametrize(("cases", "shape"), [(60, (40, 25, 25)), (500, (20, 25)), (700, (20, 15))])
def test_threads_agree(route, rng, threads, cases, shape):
    """The second shape has too few blocks for the threads, which then share out the tiles."""
    absent = speckle(rng, cases, shape)
    one, many, again = (
        prewhiten.fit(absent, absent * 1.01, read_noise=1.0, threads=count).template
        for count in (1, threads, threads)
    )
    assert relative_error(many, one) < TOLERANCE
    assert np.array_equal(many, again)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_the_signal_may_have_any_size(rng, scale):
    absent, signal = speckle(rng, 9, (6, 7)), rng.uniform(size=(6, 7))
    plain, scaled = (prewhiten.fit(absent, signal=signal * s, read_noise=1) for s in (1, scale))
    assert relative_error(scaled.template / scale, plain.template) < TOLERANCE


@given(
    seed=st.integers(0, 2**32),
    cases=st.integers(2, 260),
    shape=st.tuples(st.integers(1, 3), st.integers(1, 20), st.integers(1, 20)),
    brightness=st.floats(1e-3, 1e4),
    measured=st.booleans(),
)
def test_solve_undoes_multiply(seed, cases, shape, brightness, measured):
    rng = np.random.default_rng(seed)
    absent, (u, v) = speckle(rng, cases, shape, brightness), rng.standard_normal((2, *shape))
    noise = {"measured": True, "observer": "hotelling"} if measured else {"read_noise": 1.0}
    covariance = prewhiten.fit(absent, signal=v, **noise).covariance
    assert relative_error(covariance.solve(covariance.multiply(v)), v) < 1e-9
    left, right = covariance.solve(u), covariance.solve(v)
    size = np.linalg.norm(left) * np.linalg.norm(v) + np.linalg.norm(right) * np.linalg.norm(u)
    assert abs(np.vdot(left, v) - np.vdot(u, right)) < TOLERANCE * size


def test_blocks_of_the_inverse_from_more_cases_than_pixels(rng):
    absent = speckle(rng, 250, (6, 7))
    block = prewhiten.fit(absent, absent + 1, read_noise=2.0).covariance.inverse_block(0, 0)
    diagonal, rows, _ = model(absent, absent, 2.0)
    assert relative_error(block, refined_solve(diagonal, rows, np.eye(42))) < TOLERANCE


@pytest.mark.parametrize("brightness", [10.0, 1e9])
def test_blocks_of_the_inverse(route, rng, brightness):
    absent = speckle(rng, 70, (3, 6, 7), brightness, modes=2)
    present = absent[:, None] + speckle(rng, 4, (3, 6, 7))
    covariance = prewhiten.fit(absent, present, read_noise=2.0).covariance
    diagonal, rows, _ = model(absent, present, 2.0)
    blocks = np.block([[covariance.inverse_block(j, k) for k in range(3)] for j in range(3)])
    assert relative_error(blocks, refined_solve(diagonal, rows, np.eye(126))) < TOLERANCE
    np.testing.assert_allclose(covariance.diagonal.ravel(), diagonal.astype(float), rtol=1e-14)


def test_the_papers_sum_over_blocks_gives_the_template(backend, rng):
    absent, signal = speckle(rng, 300, (3, 13, 11)), rng.uniform(size=(3, 13, 11))
    covariance = prewhiten.fit(absent, signal=signal, read_noise=2.0).covariance
    found = [
        sum(covariance.apply_inverse_block(j, k, signal[k]) for k in range(3)) for j in range(3)
    ]
    assert relative_error(found, paper_template(absent, absent + signal, 2.0)) < TOLERANCE


def test_the_covariance_notices_changed_cases(rng):
    absent = speckle(rng, 5, (4, 4))
    early, late = (prewhiten.fit(absent, absent + 1, read_noise=1.0) for _ in range(2))
    covariance = early.covariance
    absent[2, 1, 1] += 1
    with pytest.raises(ValueError, match="changed since the fit"):
        covariance.inverse_block(0, 0)
    with pytest.raises(ValueError, match="changed since the fit"):
        late.covariance.inverse_block(0, 0)


@pytest.mark.parametrize("fill", [1e15, 1e20, float(np.finfo("f4").max)])
@pytest.mark.parametrize("cases", [20, 300])
def test_the_value_of_a_filled_pixel_does_not_matter(backend, rng, cases, fill):
    classes, templates = speckle(rng, 2 * cases, (6, 7)).reshape(2, cases, 6, 7), []
    for value in (0, fill):
        classes[..., 2, 3] = value
        templates.append(prewhiten.fit(*classes, measured=True, observer="hotelling").template)
    assert relative_error(*templates) < TOLERANCE


@pytest.mark.parametrize(("distinct", "repeats"), [(1, (20, 19)), (1, (300, 293)), (20, (1, 3))])
def test_equal_means_of_unequal_classes_are_no_signal(backend, rng, distinct, repeats):
    cases = speckle(rng, distinct, (6, 7))
    absent, present = (np.repeat(cases, count, axis=0) for count in repeats)
    with pytest.raises(prewhiten.InputError, match="signal is zero"):
        prewhiten.fit(absent, present, read_noise=1.0)


@pytest.mark.parametrize("option", ["roi", "frames", "memory", "observer"])
def test_small_arrays_refuse_an_array_for_an_option(rng, option):
    absent = speckle(rng, 5, (4, 4))
    with pytest.raises(prewhiten.InputError, match=r"array\(\[1, 2\]\)"):
        prewhiten.fit(absent, absent + 1, read_noise=1.0, **{option: np.array([1, 2])})


@pytest.mark.parametrize("cases", [191, 200])
@pytest.mark.parametrize("brightness", [1e9, 1e12])
def test_a_bright_star_that_only_changes_its_flux(backend, route, rng, cases, brightness):
    """The signal is then nearly an eigenvector, and its last digit moves the template."""
    star, flux = speckle(rng, 1, (7, 9), brightness)[0], rng.uniform(0.5, 1.5, cases)
    absent = star * flux[:, None, None]
    template = prewhiten.fit(absent, signal=star, read_noise=0).template
    expected = 1 / (flux.mean() + flux.var(ddof=1) * star.sum())  # in every pixel
    assert np.vdot(template, star) == pytest.approx(expected * star.sum(), rel=1e-9)
    assert relative_error(template, np.full(star.shape, expected)) < 1e-14 * star.sum()
