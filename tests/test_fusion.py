import json
import tracemalloc

import numpy as np
import pytest
import rasterio
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, ndimage

from prewhiten import InputError, fuse, simulate
from prewhiten.cli.program import main

CLIQUES = (0, 1), (1, 0), (1, 1), (1, -1)


def dense_map(coarse, fine, ratio, offset, factors, model):
    """The periodic energy as a sum of squares, with one row for each term."""
    bands, (height, width) = len(coarse), fine.shape
    sites = np.eye(height * width).reshape(-1, height, width)
    blurred = ndimage.convolve(sites, model["blur"][None], mode="wrap")
    sampled = np.roll(blurred, np.negative(offset), (1, 2))[:, :: ratio[0], :: ratio[1]]
    terms = [
        np.kron(np.diag(1 / model["noise"]), sampled.reshape(len(sites), -1).T),
        np.kron(model["mix"] / model["fine_noise"], np.eye(len(sites))),
    ]
    whiten = np.linalg.inv(np.linalg.cholesky(model["covariance"]))
    for weight, factor, (down, across) in zip(model["weights"], factors, CLIQUES, strict=True):
        steps = np.sqrt(weight * factor) * (sites - np.roll(sites, (-down, -across), (1, 2)))
        terms.append(np.kron(whiten, steps.reshape(len(sites), -1).T))
    data = np.concatenate(
        [
            (coarse / model["noise"][:, None, None]).ravel(),
            (fine - model["bias"]).ravel() / model["fine_noise"],
            np.zeros(4 * bands * len(sites)),
        ]
    )
    known = ~np.isnan(data)
    design = np.vstack(terms)[known]
    return np.linalg.solve(design.T @ design, design.T @ data[known]).reshape(-1, height, width)


def random_problem(rng, bands, ratio, shape):
    kernel, root = rng.random((3, 5)), rng.normal(size=(bands, bands))
    model = {
        "blur": kernel / kernel.sum(),
        "noise": rng.uniform(0.2, 1, bands),
        "mix": rng.normal(size=bands),
        "bias": 3.0,
        "fine_noise": 0.7,
        "weights": rng.uniform(0.1, 1, 4),
        "covariance": root @ root.T + np.eye(bands),
    }
    return rng.normal(50, 5, (bands, *shape)), rng.normal(20, 5, np.multiply(shape, ratio)), model


@pytest.mark.parametrize("by_site", [False, True])
@pytest.mark.parametrize(
    ("bands", "ratio", "offset", "shape"),
    [
        (1, (1, 1), (0, 0), (9, 12)),
        (3, (2, 2), (1, 0), (6, 5)),
        (2, (3, 3), (1, 2), (3, 5)),
        (2, (4, 2), (-1, 3), (3, 4)),
    ],
)
def test_it_matches_a_dense_solve(rng, bands, ratio, offset, shape, by_site):
    coarse, fine, model = random_problem(rng, bands, ratio, shape)
    factors = rng.uniform(0.1, 3, (4, *fine.shape)) if by_site else None
    fused = fuse(coarse, fine, offset=offset, site_weights=factors, periodic=True, **model)
    expected = dense_map(coarse, fine, ratio, offset, factors if by_site else np.ones(4), model)
    assert_allclose(fused, expected, atol=1e-5)


@pytest.mark.parametrize("by_site", [False, True])
def test_the_unseen_band_is_one_more_with_no_samples(rng, by_site):
    coarse, fine, model = random_problem(rng, 2, (2, 2), (5, 6))
    factors = rng.uniform(0.1, 3, fine.shape) if by_site else None
    fused = fuse(coarse, fine, offset=1, unseen=2, site_weights=factors, periodic=True, **model)
    model["noise"], model["mix"] = np.append(model["noise"], 1), np.append(model["mix"], 1)
    model["covariance"] = linalg.block_diag(model["covariance"], 2)
    coarse = np.concatenate([coarse, np.full((1, 5, 6), np.nan)])
    expected = dense_map(coarse, fine, (2, 2), (1, 1), [factors if by_site else 1] * 4, model)
    assert_allclose(fused, expected[:2], atol=1e-5)


def test_exact_gaps_have_no_weight(rng):
    coarse, fine, model = random_problem(rng, 2, (2, 2), (6, 7))
    coarse[:, 2, 3] = fine[8:11, 1:4] = np.nan
    fused = fuse(coarse, fine, offset=1, exact_gaps=True, periodic=True, **model).image
    expected = dense_map(coarse, fine, (2, 2), (1, 1), np.ones(4), model)
    expected[:, 4:6, 6:8] = expected[:, 8:11, 1:4] = np.nan
    assert_allclose(fused, expected, atol=1e-5)


def test_a_fine_image_of_no_weight_leaves_deconvolution(rng):
    coarse, fine, model = random_problem(rng, 2, (2, 2), (5, 5))
    model["mix"] *= 0
    expected = dense_map(coarse, fine, (2, 2), (0, 0), np.ones(4), model)
    assert_allclose(fuse(coarse, fine, offset=0, periodic=True, **model), expected, atol=1e-5)


@pytest.fixture(scope="module")
def scene():
    return simulate.scene(ratio=2)


def rms(error):
    return np.sqrt(np.nanmean(np.square(error)))


def degrade(image, ratio, offset, gain=0.3):
    width = ratio * np.sqrt(-2 * np.log(gain)) / np.pi
    return ndimage.gaussian_filter(image, width, axes=(-2, -1))[..., offset::ratio, offset::ratio]


def splines(coarse, ratio, offset, shape):
    places = (np.indices(shape) - offset) / ratio
    return np.stack([ndimage.map_coordinates(band, places, mode="nearest") for band in coarse])


def test_the_model_is_recovered(scene):
    fused = fuse(scene.coarse, scene.fine + 300)
    assert fused.model.sampling.offset == (1, 1)
    assert fused.summary["blur"]["gain"] == pytest.approx(np.exp(-((np.pi / 2) ** 2) / 2), abs=0.02)
    assert_allclose(fused.model.mix, [0.35, 0.45, 0.2], atol=0.03)
    assert_allclose(fused.model.noise, 5, rtol=0.4)
    assert fused.model.bias == pytest.approx(300, abs=10)


@pytest.mark.parametrize(
    ("ratio", "offset", "shape"),
    [(2, 0, (101, 100)), (2, 1, (101, 99)), (3, 1, (95, 121)), (4, 0, (127, 130))],
)
def test_bare_arrays_of_odd_sizes_find_their_phase(scene, ratio, offset, shape):
    truth, fine = (image[..., : shape[0], : shape[1]] for image in (scene.truth, scene.fine))
    coarse = degrade(truth, ratio, offset)
    fused = fuse(list(coarse), fine)
    assert fused.model.sampling.offset == (offset, offset)
    assert rms(fused.image - truth) < 0.55 * rms(splines(coarse, ratio, offset, shape) - truth)


@pytest.mark.parametrize(("side", "is_given"), [(5, True), (4, True), (5, False)])
def test_the_plain_case_beats_both_of_its_images(scene, rng, side, is_given):
    truth, kernel = scene.truth[0], np.ones((side, side)) / side**2
    blurred, noisy = rng.normal(ndimage.convolve(truth, kernel), 5), rng.normal(truth, 100)
    fused = fuse(blurred, noisy, blur=kernel if is_given else None).image
    assert fused.shape == truth.shape
    best = min(rms(blurred - truth), rms(noisy - truth))
    assert rms(fused - truth) < (0.6 if is_given else 0.8) * best


def test_units_do_not_matter(scene):
    units = np.array([1e-12, 1, 1e9])[:, None, None]
    scaled = fuse(scene.coarse * units, scene.fine * -1e-7).image / units
    assert_allclose(scaled, fuse(scene.coarse, scene.fine), atol=0.05)


def test_one_hot_pixel_does_not_decide_the_model(scene):
    coarse, fine = scene.coarse.copy(), scene.fine.copy()
    coarse[0, 5, 5] = fine[20, 9] = 65535
    change = fuse(coarse, fine).image - fuse(scene.coarse, scene.fine).image
    assert rms(change[:, 60:, 60:]) < 1


def test_degenerate_images_stay_sane(scene, rng):
    red, _, blue = scene.coarse
    fused = fuse([red, red, 0 * red, 0 * red + 7, blue], scene.fine).image
    assert_allclose(fused[2:4], np.broadcast_to([[[0]], [[7]]], fused[2:4].shape), atol=1e-6)
    plain = rms(splines(scene.coarse, 2, 1, scene.fine.shape) - scene.truth)
    assert rms(fused[0] - scene.truth[0]) < plain
    for useless in (np.full_like(scene.fine, 9), rng.random(scene.fine.shape)):
        assert rms(fuse(scene.coarse, useless, offset=1).image - scene.truth) < plain


@pytest.mark.parametrize("site_weights", [None, "edges"])
def test_tiles_leave_no_seam(scene, site_weights):
    coarse, fine = scene.coarse[:2, :64, :64].copy(), scene.fine[:128, :128].copy()
    coarse[:, 25:35, :20] = fine[60:70, 90:100] = np.nan
    whole = fuse(coarse, fine, site_weights=site_weights, threads=1)
    tiled = fuse(
        coarse,
        fine,
        site_weights=site_weights,
        threads=2,
        memory="5M" if not site_weights else "16M",
    )
    assert (whole.summary["tiles"], tiled.summary["tiles"] >= 4) == (1, True)
    assert_allclose(tiled, whole, atol=0.5)  # less than rounding, in values up to 2,000


def test_pixels_with_weak_cliques_do_not_depend_on_the_tiles(scene):
    coarse, fine = scene.coarse[:2, :64, :64], scene.fine[:128, :128]
    factors = np.ones(fine.shape)
    factors[60:63, 70:73] = 0.003
    whole, tiled = (
        fuse(coarse, fine, site_weights=factors, threads=1, memory=memory)
        for memory in ("1G", "12M")
    )
    assert tiled.summary["tiles"] > 1
    assert_allclose(tiled, whole, atol=0.5)


def test_filled_gaps_spoil_little(scene):
    coarse, fine = scene.coarse.copy(), scene.fine.copy()
    coarse[0, :30, :20] = fine[100:120, 90:] = fine[::17, ::13] = np.nan
    fused = fuse(coarse, fine).image
    missing = np.isnan(fine)
    missing[:60, :40] = True
    assert_array_equal(np.isnan(fused), [missing] * 3)
    assert rms(fused - scene.truth) < 1.15 * rms(fuse(scene.coarse, scene.fine).image - scene.truth)


def test_scattered_gaps_come_close_to_the_exact_result(scene, rng):
    coarse, fine = scene.coarse[:, :48, :48].copy(), scene.fine[:96, :96]
    coarse[:, rng.random((48, 48)) < 0.1] = np.nan
    errors = [
        fuse(coarse, fine, exact_gaps=e).image - scene.truth[:, :96, :96] for e in (False, True)
    ]
    assert rms(errors[0]) < 1.1 * rms(errors[1])


def save(path, bands, pixel, corner=(0, 0), dtype="uint16", crs="EPSG:32616", turn=0, **profile):
    """`corner` is metres down and across from a fixed point."""
    bands = np.reshape(bands, (-1, *bands.shape[-2:]))
    place = rasterio.Affine(pixel, turn, 500_000 + corner[1], turn, -pixel, 4_000_000 - corner[0])
    count, height, width = bands.shape
    with rasterio.open(
        path, "w", "GTiff", width, height, count, crs, place, dtype, **profile
    ) as file:
        file.write(np.rint(bands).astype(dtype))
    return str(path)


@pytest.fixture
def landsat_like(tmp_path, scene):
    """The grids share pixel centres, and the fine one has 2n + 1 rows."""
    coarse = [save(tmp_path / f"{i}.tif", scene.coarse[i, :95], 30, (7.5, 7.5)) for i in range(3)]
    return coarse, save(tmp_path / "fine.tif", scene.fine[:191], 15)


def test_the_command_keeps_the_fine_grid(tmp_path, scene, landsat_like):
    (coarse, fine), output = landsat_like, tmp_path / "fused.tif"
    arguments = ["fuse", *coarse, fine, "-o", str(output), "--weights", "1,1,0.5,0.5"]
    assert "Wrote" in CliRunner().invoke(main, arguments).output
    summary = json.loads(CliRunner().invoke(main, [*arguments, "--json"]).output)
    assert (summary["offset"], summary["weights"]) == ([1, 1], [1, 1, 0.5, 0.5])
    with rasterio.open(output) as fused, rasterio.open(fine) as guide:
        assert (fused.transform, fused.crs, fused.shape) == (
            guide.transform,
            guide.crs,
            guide.shape,
        )
        assert (fused.dtypes, fused.nodata) == (("uint16",) * 3, None)
        # The file is solved in single precision.
        assert_allclose(fused.read(), fuse(coarse, fine, weights=[1, 1, 0.5, 0.5]), atol=0.51)
        assert rms(fused.read() - scene.truth[:, :191]) < 20


def test_partial_overlap_and_clipping(tmp_path, scene):
    bright = (scene.coarse[:, 20:, :70] / 4 - 120).clip(1, 255)
    coarse = save(tmp_path / "coarse.tif", bright, 30, (607.5, 7.5), "uint8")
    fine = save(tmp_path / "fine.tif", scene.fine[:150], 15)
    fused, floats = fuse(coarse, fine, tmp_path / "fused.tif"), fuse(coarse, fine).image
    assert np.nanmin(floats) < 0 < 255 < np.nanmax(floats)
    assert_allclose(fused, floats.clip(1, 255), atol=0.51)
    covered = np.zeros((3, 150, 192), bool)
    covered[:, 40:, :141] = True
    with rasterio.open(fused.output) as file:
        assert_array_equal(file.read_masks() > 0, covered)
    assert "covers only part" in fused.notes[0]


def test_a_ratio_that_is_not_whole(tmp_path, scene):
    places = 2.4 * np.indices((80, 80)) + 0.7
    blurred = ndimage.gaussian_filter(scene.truth, (0, 1.2, 1.2))
    coarse = np.stack([ndimage.map_coordinates(band, places, mode="nearest") for band in blurred])
    files = save(tmp_path / "coarse.tif", coarse, 24), save(tmp_path / "fine.tif", scene.fine, 10)
    for fused in (fuse(*files), fuse(coarse, scene.fine)):
        assert "resampled" in fused.notes[0]
        plain = splines(coarse, 2.4, 0.7, scene.fine.shape)
        assert rms(fused.image - scene.truth) < 0.55 * rms(plain - scene.truth)


@pytest.mark.parametrize("fill", [0, 65535])
def test_gaps_that_may_be_data_are_refused(scene, fill):
    coarse = scene.coarse + 2000.0
    coarse[:, 40:44, 10:80] = fill
    with pytest.raises(InputError, match=f"set nodata to {fill};"):
        fuse(coarse, scene.fine)
    assert not fuse(coarse, scene.fine, nodata=fill).notes


@pytest.mark.parametrize(
    ("where", "fill"), [(np.s_[40:44, 10:80], -32768), (np.s_[:9, :], 0), (np.s_[:, -2:], 65535)]
)
def test_untagged_fill_is_nodata(scene, where, fill):
    coarse = scene.coarse + 2000.0
    coarse[:, *where] = fill
    fused = fuse(coarse, scene.fine)
    assert_array_equal(fused, fuse(coarse, scene.fine, nodata=fill))
    assert "taken for nodata" in fused.notes[0]


@pytest.mark.parametrize("source", ["float32", "int16"])
@pytest.mark.parametrize(("has_gap", "nodata"), [(False, None), (True, 65535)])
def test_true_zeros_stay_zero(tmp_path, scene, source, has_gap, nodata):
    coarse, fine = (scene.coarse - 600).clip(0).astype(source), scene.fine.copy()
    fine[-1, -1] = np.nan if has_gap else fine[-1, -1]
    fused = fuse(coarse, fine, tmp_path / "a.npy", dtype="uint16")
    expected = fuse(coarse, fine).image.clip(0)
    assert np.mean(expected == 0) > 0.01
    assert_allclose(fused, expected, atol=0.51)
    assert fused.summary["nodata"] == nodata


def test_bands_that_use_every_value_give_up_the_rarer_end(tmp_path, scene):
    coarse, fine = (scene.coarse / 4 - 200).clip(0, 255).astype("uint8"), scene.fine.copy()
    fine[0, 0] = np.nan
    assert np.sum(coarse == 0) > np.sum(coarse == 255) > 0
    assert "The rarer, 255," in fuse(coarse, fine, tmp_path / "a.npy").notes[0]


@pytest.mark.parametrize("kernel", [np.ones(5) / 5, np.array([1, 6, 15, 20, 15, 6, 1]) / 64])
def test_the_rim_of_a_crop_on_one_grid_is_nearly_as_good(scene, rng, kernel):
    truth, crop = scene.truth[0], np.s_[30:160, 30:160]
    blurred = rng.normal(ndimage.convolve(truth, np.outer(kernel, kernel)), 1)
    error = fuse(blurred[crop], rng.normal(truth, 30)[crop], blur=kernel).image - truth[crop]
    inside = rms(error[20:-20, 20:-20])
    for depth in range(4):
        assert rms([error[[depth, -1 - depth]], error.T[[depth, -1 - depth]]]) < 1.4 * inside


def test_likely_mistakes_are_pointed_out(tmp_path, scene):
    coarse, fine = scene.coarse, scene.fine
    assert not fuse((coarse / 4 - 120).clip(0, 255).astype("uint8"), fine).notes
    assert "hardly matches" in fuse(coarse, fine[::-1, ::-1]).notes[0]
    assert "no finer" in fuse(coarse[:2], coarse[2]).notes[0]
    assert "were clipped" in fuse(coarse, fine, tmp_path / "a.npy", dtype="uint8").notes[0]


def test_large_units_fit_single_precision(tmp_path, scene):
    fused = fuse(1e20 * scene.coarse, 1e20 * scene.fine, tmp_path / "a.npy", dtype="float32")
    assert_allclose(fused.image / 1e20, fuse(scene.coarse, scene.fine), atol=0.1)


def test_memory_is_bounded(tmp_path, scene):
    np.save(tmp_path / "coarse.npy", np.tile(scene.coarse, (1, 8, 8)))
    np.save(tmp_path / "fine.npy", np.tile(scene.fine, (8, 8)))
    tracemalloc.start()
    try:
        fuse(*(tmp_path / f"{name}.npy" for name in ("coarse", "fine", "fused")), memory="48M")
        assert tracemalloc.get_traced_memory()[1] < 48 * 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"crs": "EPSG:32617"}, "is in the projection EPSG:32617"),
        ({"corner": (0, 9000)}, "does not overlap"),
        ({"turn": 1}, "is rotated"),
        ({"pixel": 5}, "is finer than"),
    ],
)
def test_grids_that_do_not_match_are_refused(tmp_path, scene, landsat_like, change, reason):
    odd, output = (
        save(tmp_path / "odd.tif", scene.coarse, **{"pixel": 30, **change}),
        tmp_path / "out.tif",
    )
    output.write_text("earlier")
    result = CliRunner().invoke(main, ["fuse", odd, landsat_like[1], "-o", str(output)])
    assert (result.exit_code, output.read_text()) == (2, "earlier")
    assert odd in result.output
    assert reason in result.output


def test_files_that_cannot_go_together_are_refused(tmp_path, landsat_like):
    coarse, fine = landsat_like
    with pytest.raises(InputError, match="also an input"):
        fuse(coarse, fine, coarse[1])
    with pytest.raises(InputError, match=r"fine\.tif .* is not on the grid of"):
        fuse([fine, *coarse][::-1], coarse[0])
    with pytest.raises(InputError, match=r"end it in \.tif"):
        fuse(coarse, fine, tmp_path / "out.jpg")
    before = sorted(tmp_path.iterdir())
    with pytest.raises(InputError, match="negative weights"):
        fuse(coarse, fine, tmp_path / "out.tif", site_weights=-np.ones((191, 192)))
    assert sorted(tmp_path.iterdir()) == before


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"blur": 1.5}, "gain at the coarse Nyquist"),
        ({"blur": [[1, -1]]}, "low-pass"),
        ({"noise": 0}, "above 0"),
        ({"noise": [1, 2]}, "give 3, or one"),
        ({"mix": [1, np.nan, 1]}, "finite"),
        ({"weights": [0, 0, 1, 1]}, "link all pixels"),
        ({"covariance": -np.eye(3)}, "positive definite"),
        ({"site_weights": np.ones((5, 5))}, "192 x 192 factors"),
        ({"memory": "100K"}, "cannot hold one tile"),
        ({"ratio": 1e6}, "ratio of 64 or less"),
        ({"offset": 500}, "does not overlap"),
        ({"fine": np.ones((2, 192, 192))}, "must have one band"),
        ({"fine": np.ones((192, 250))}, "no ratio relates"),
        ({"fine": np.full((192, 192), np.nan)}, "no data in the same place"),
        ({"coarse": np.ones((96, 96, 3))}, "put the bands first"),
        ({"coarse": np.ones((2, 2)), "fine": np.ones((4, 4))}, "too few"),
    ],
)
def test_bad_input_is_explained(scene, settings, reason):
    with pytest.raises(InputError, match=reason):
        fuse(**{"coarse": scene.coarse, "fine": scene.fine, **settings})


def test_landsat_by_walds_protocol(outside_data):
    def band(number):
        with rasterio.open(outside_data / "landsat8" / f"l8_B{number}.tif") as file:
            return file.read(1) - 5000.0

    truth = np.stack([band(number) for number in (2, 3, 4, 5)])[:, 300:600, :624]
    fine, coarse = degrade(band(8), 2, 1)[300:600, :624], degrade(truth, 2, 1)
    # MTF-GLP, with gains by regression.
    smooth = splines([*coarse, degrade(fine, 2, 1)], 2, 1, fine.shape)
    covariance = np.cov(smooth.reshape(5, -1))[-1]
    pyramid = smooth[:4] + (covariance[:4] / covariance[4])[:, None, None] * (fine - smooth[4])
    means = truth.mean(axis=(1, 2), keepdims=True)
    assert rms((fuse(coarse, fine).image - truth) / means) < 0.9 * rms((pyramid - truth) / means)
