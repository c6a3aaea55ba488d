import subprocess
import sys

import numpy as np
import pytest
import rasterio
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image

from prewhiten import InputError
from prewhiten.io.raster import Georeferencing, open_raster, quantized, raster_writer, write_raster

PLACE = Georeferencing((30.0, 0.0, 452475.0, 0.0, -30.0, 3408645.0), "EPSG:32616")


def save(path, bands, mask=None, **profile):
    count, height, width = bands.shape
    place = rasterio.Affine(*PLACE.transform)
    with rasterio.open(
        path, "w", "GTiff", width, height, count, PLACE.crs, place, bands.dtype, **profile
    ) as file:
        file.write(bands)
        if mask is not None:
            file.write_mask(mask)
    return path


@pytest.fixture
def bands(rng):
    return rng.integers(100, 200, (3, 20, 30))


def test_windows_and_coordinates_are_gdals(tmp_path, bands):
    raster = open_raster(save(tmp_path / "a.tif", bands.astype("uint16"), compress="lzw"))
    assert (raster.shape, raster.transform, raster.crs) == (bands.shape, PLACE.transform, PLACE.crs)
    assert_array_equal(raster.read(slice(3, 9), slice(-5, 99)), bands[:, 3:9, -5:])
    with rasterio.open(tmp_path / "a.tif") as file:
        assert raster.georeferencing.coordinates(4, 7) == file.xy(4, 7)


@pytest.mark.parametrize(
    ("dtype", "fill", "tag"),
    [
        ("uint8", 255, 255),
        ("int16", -9999, None),
        ("float32", -9999, None),
        ("float32", np.nan, None),
        ("float32", np.inf, None),
        ("float32", -3.4e38, None),
        ("float32", -3.4e38, -9999),
        ("float32", 0.1, 0.1),
        ("float64", -1.79e308, None),
    ],
)
def test_nodata_is_nan(tmp_path, bands, dtype, fill, tag):
    stored, expected = bands.astype(dtype), bands.astype(float)
    stored[1, 5, 6], expected[1, 5, 6] = fill, np.nan
    raster = open_raster(save(tmp_path / "a.tif", stored, nodata=tag))
    assert_array_equal(raster.read(dtype=np.float32), expected)


def test_masks_and_alpha_but_not_a_fourth_band(tmp_path, bands):
    bands, opaque = bands.astype("uint8"), np.indices((20, 30))[1] > 3
    expected = np.where(opaque, bands, np.nan)
    assert_array_equal(open_raster(save(tmp_path / "mask.tif", bands, opaque)).read(), expected)
    with_alpha = np.concatenate([bands, np.uint8(255) * opaque[None]])
    assert_array_equal(open_raster(save(tmp_path / "alpha.tif", with_alpha)).read(), expected)
    assert_array_equal(open_raster(np.ma.masked_invalid(expected)).read(), expected)
    infrared = np.concatenate([bands, bands[:1]])
    assert_array_equal(open_raster(save(tmp_path / "four.tif", infrared)).read(), infrared)


def test_a_border_of_zeros_is_nodata_but_dark_ground_is_not(tmp_path, bands, rng):
    rows, columns = np.indices(bands.shape[1:])
    inside = (rows + columns > 12) & (rows < 19)
    stored = (bands * inside).astype("uint16")
    stored[:, 10, 15] = 0
    path = save(tmp_path / "a.tif", stored)
    expected = np.where(inside, stored, np.nan)
    assert_array_equal(open_raster(path).read(), expected)
    assert_array_equal(open_raster(path).read(slice(2, 9), slice(5, 20)), expected[:, 2:9, 5:20])
    assert_array_equal(open_raster(path, nodata=np.nan).read(), stored)
    for image in (rng.poisson(0.5, (40, 40)), np.maximum(rows + columns - 12, 0), 1.0 * stored):
        assert not np.isnan(open_raster(image).read()).any()


@pytest.mark.parametrize("reaches", [(8, 10, 12), (12, 10, 8)])
def test_each_band_may_widen_the_border(bands, reaches):
    diagonal = np.indices(bands.shape[1:]).sum(axis=0)
    stored = bands * (diagonal > np.reshape(reaches, (3, 1, 1)))
    assert_array_equal(open_raster(stored).read(), np.where(diagonal > 12, stored, np.nan))
    stored[1] = 0
    assert_array_equal(open_raster(stored).read(), np.where(diagonal > 12, stored, np.nan))


@pytest.mark.parametrize(
    ("dtype", "nodata", "values", "expected"),
    [
        ("uint8", None, [-3, 0.4, 1.6, 300], [0, 0, 2, 255]),
        ("uint8", 0, [-3, 0.4, np.nan, 300], [1, 1, 0, 255]),
        ("uint16", 65535, [-3, 65534.7, np.nan, 1e9], [0, 65534, 65535, 65534]),
        ("int16", -9999, [-9999.2, -9998.9, np.nan, -1e9], [-10000, -9998, -9999, -32768]),
        ("int32", None, [3e9, -3e9], [2**31 - 1, -(2**31)]),
        ("float32", -9999, [-9999, np.nan, 0.5], [-9999 + 2**-10, -9999, 0.5]),
    ],
)
def test_rounding_never_lands_on_nodata(dtype, nodata, values, expected):
    result = quantized(np.array(values, np.float32), dtype, nodata)
    assert (result.dtype, result.tolist()) == (dtype, expected)


@pytest.mark.parametrize(("name", "place"), [("a.tif", PLACE), ("a.tif", None), ("a.npy", None)])
def test_windows_are_written(tmp_path, bands, name, place):
    bands = bands.astype("int16")
    with raster_writer(tmp_path / name, bands.shape, "int16", place) as write:
        write(bands[:, :, 10:], 0, 10)
        write(bands[:, :, :10], 0, 0)
    assert_array_equal(
        np.load(tmp_path / name) if "npy" in name else tifffile.imread(tmp_path / name), bands
    )
    assert open_raster(tmp_path / name).georeferencing == place


def test_a_copy_stays_in_place_when_pixels_are_points(tmp_path, bands):
    with rasterio.open(save(tmp_path / "a.tif", bands.astype("uint8")), "r+") as file:
        file.update_tags(AREA_OR_POINT="Point")
    raster = open_raster(tmp_path / "a.tif")
    write_raster(tmp_path / "b.tif", raster.read(), raster.georeferencing)
    with rasterio.open(tmp_path / "a.tif") as one, rasterio.open(tmp_path / "b.tif") as other:
        assert (one.transform, one.crs, one.tags()) == (other.transform, other.crs, other.tags())


def test_clear_pixels_of_a_png_are_nodata(tmp_path, bands):
    alpha = np.full(bands.shape[1:], 255)
    alpha[1, 2] = 0
    for colours, expected in (bands, bands), ([bands[0]] * 3, bands[:1]):
        Image.fromarray(np.dstack([*colours, alpha]).astype("uint8")).save(tmp_path / "a.png")
        assert_array_equal(
            open_raster(tmp_path / "a.png").read(), np.where(alpha, expected, np.nan)
        )


def test_colours_are_bands_and_plain_files_need_no_rasterio(tmp_path, bands):
    for name in ("a.png", "a.tif"):
        Image.fromarray(np.moveaxis(bands, 0, -1).astype("uint8")).save(tmp_path / name)
        assert_array_equal(open_raster(tmp_path / name).read(), bands)
    program = (
        "import sys; from prewhiten.io.raster import *; "
        "write_raster('b.tif', open_raster('a.tif').read()); assert 'rasterio' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)


def test_bad_files_are_named(tmp_path, rng):
    whole = save(tmp_path / "cut.tif", rng.random((1, 200, 200))).read_bytes()
    (tmp_path / "cut.tif").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "text.tif").write_text("not an image")
    for name in ("cut.tif", "text.tif", "missing.tif"):
        with pytest.raises(InputError, match=name):
            open_raster(tmp_path / name).read()
    with pytest.raises(InputError, match="image is 5; give rows x columns"):
        open_raster(np.ones(5))
