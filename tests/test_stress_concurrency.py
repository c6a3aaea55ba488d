"""Calls from several threads at once, after a fork, and in pools of processes."""

import multiprocessing
import os
import pickle
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pytest
import tifffile
from astropy.io import fits
from threadpoolctl import threadpool_info, threadpool_limits

import prewhiten
from forked import in_child
from oracles import speckle
from prewhiten.io.raster import Georeferencing, write_raster
from prewhiten.report.canvas import own_style

CLASSES = "a.npy", "p.npy"


def evaluation():
    return prewhiten.evaluate(*CLASSES, read_noise=1, trials=200)


def scan():
    return prewhiten.scan("cube.npy", "psf.npy", angles="angles.npy", center=(16, 16))


def pictures(result):
    folder = f"report-{os.getpid()}-{threading.get_ident()}"
    prewhiten.write_report(result, folder)
    return np.frombuffer(b"".join(map(Path.read_bytes, sorted(Path(folder).glob("*.png")))), "u1")


def fused_file():
    name = f"fused-{os.getpid()}-{threading.get_ident()}.tif"
    return prewhiten.fuse("coarse.tif", "fine.tif", name).image


# Each feature: a call, and the numbers in its result.
FEATURES = {
    "fit": (lambda: prewhiten.fit(*CLASSES, read_noise=1), lambda one: one.template),
    "fit by slabs": (
        lambda: prewhiten.fit(*CLASSES, read_noise=1, memory="4M", threads=2),
        lambda one: one.template,
    ),
    "fit auto": (
        lambda: prewhiten.fit("a.fits", "p.tif", measured=True, roi="0:8,0:8"),
        lambda one: one.template,
    ),
    "score": (lambda: prewhiten.load("w.npz").score("a.fits"), np.asarray),
    "evaluate": (evaluation, lambda one: one.results[0].present_scores),
    "roc": (lambda: prewhiten.roc(*np.load("a.npy")[:2, 0, 0]), lambda one: one.auc_interval),
    "simulate": (lambda: prewhiten.simulate.ao(sequences=1, frames=2), lambda one: one.present),
    "scan": (scan, lambda one: one.snr),
    "anomalies": (lambda: prewhiten.find_anomalies("fine.tif"), lambda one: one.score),
    "fuse": (lambda: prewhiten.fuse("coarse.tif", "fine.tif"), lambda one: one.image),
    "fuse to a file": (fused_file, np.asarray),
    "report": (lambda: pictures(evaluation()), np.asarray),
}


def result_of(feature):
    return FEATURES[feature][0]()


def numbers(feature, result=None):
    return FEATURES[feature][1](result_of(feature) if result is None else result)


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    """Each feature's numbers from a call by itself, in a folder of inputs."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("inputs"))
        rng = np.random.default_rng(8)
        absent = speckle(rng, 60, (3, 40, 41))
        np.save("a.npy", absent)
        np.save("p.npy", absent + 0.5)
        fits.writeto("a.fits", rng.normal(absent))
        tifffile.imwrite("p.tif", rng.normal(absent + 0.5), photometric="minisblack")
        prewhiten.fit(*CLASSES, read_noise=1).save("w.npz")
        np.save("cube.npy", rng.normal(100, 1, (12, 33, 33)))
        np.save("psf.npy", np.exp(-((np.indices((9, 9)) - 4) ** 2).sum(axis=0) / 4))
        np.save("angles.npy", np.linspace(0, 70, 12))
        fine = rng.normal(size=(128, 128)).cumsum(axis=0).cumsum(axis=1).astype(np.float32)
        coarse = fine.reshape(32, 4, 32, 4).mean(axis=(1, 3))
        for name, values, step in ("fine", fine, 1), ("coarse", coarse, 4):
            place = Georeferencing((step, 0, 500_000, 0, -step, 100_000), "EPSG:32612")
            write_raster(f"{name}.tif", values, place)
        yield {feature: numbers(feature) for feature in FEATURES}


def assert_as_expected(expected, feature, result=None):
    """To rounding, since another call may change how many threads BLAS uses."""
    scale = np.nanmax(np.abs(expected[feature]))
    found = numbers(feature, result)
    np.testing.assert_allclose(found, expected[feature], rtol=0, atol=1e-5 * scale, err_msg=feature)


def shared_state():
    from rasterio.env import get_gdal_config

    return {
        "BLAS": sorted((one["filepath"], one["num_threads"]) for one in threadpool_info()),
        "warnings": list(warnings.filters),
        "errstate": np.geterr(),
        "matplotlib": {key: value for key, value in dict.items(mpl.rcParams) if key != "backend"},
        "GDAL": get_gdal_config("GDAL_CACHEMAX"),
        "threads": threading.active_count(),
    }


@contextmanager
def restless():
    """Switch threads often, with settings that a careless call would not restore."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    try:
        with threadpool_limits(3), mpl.rc_context({"font.size": 23, "lines.linewidth": 7}):
            before = shared_state()
            yield
            assert shared_state() == before
    finally:
        sys.setswitchinterval(interval)


@pytest.mark.parametrize("feature", FEATURES)
def test_one_feature_in_several_threads(expected, feature):
    with restless(), ThreadPoolExecutor(3) as pool:
        [*pool.map(partial(assert_as_expected, expected), [feature] * 3)]


def test_every_feature_at_once(expected):
    with restless(), ThreadPoolExecutor(len(FEATURES)) as pool:
        [*pool.map(partial(assert_as_expected, expected), FEATURES)]


@pytest.mark.usefixtures("expected")
def test_first_calls_in_several_threads():
    """Each imports what it needs while the others do, so this takes a new interpreter."""
    code = """
from concurrent.futures import ThreadPoolExecutor
import prewhiten as pw
calls = [
    lambda: pw.fit("a.fits", "p.tif", measured=True, roi="0:8,0:8"),
    lambda: pw.load("w.npz").score("a.npy"),
    lambda: pw.write_report(pw.evaluate("a.npy", "p.npy", read_noise=1, trials=99), "first"),
    lambda: pw.scan("cube.npy", "psf.npy", angles="angles.npy", center=(16, 16)),
    lambda: pw.find_anomalies("fine.tif"),
    lambda: pw.fuse("coarse.tif", "fine.tif"),
    lambda: pw.simulate.field(32),
    lambda: pw.roc([1, 2, 4], [3, 5, 6]),
]
[*ThreadPoolExecutor(len(calls)).map(lambda call: call(), calls)]
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr


def test_threads_share_one_observer(expected):
    observer = result_of("fit")
    signal = np.full(observer.template.shape, 0.5)

    def use(_):
        return observer.score("a.fits"), observer.covariance.multiply(observer.template)

    with restless(), ThreadPoolExecutor(4) as pool:
        for scores, product in pool.map(use, range(8)):
            np.testing.assert_allclose(scores, expected["score"])
            np.testing.assert_allclose(product, signal)


def test_a_fork_while_other_threads_are_in_calls(expected):
    done = threading.Event()

    def repeat(feature):
        while not done.is_set():
            assert_as_expected(expected, feature)

    with ThreadPoolExecutor(len(FEATURES)) as pool:
        busy = [pool.submit(repeat, feature) for feature in FEATURES]
        try:
            outcome = in_child(*(partial(assert_as_expected, expected, one) for one in FEATURES))
        finally:
            done.set()
    assert outcome == (0, "")
    assert [one.exception() for one in busy] == [None] * len(busy)


def test_a_fork_waits_for_a_figure_that_is_being_drawn():
    def draw():
        with own_style():
            begun.set()
            threading.Event().wait(0.2)

    def in_the_child():
        assert mpl.rcParams["font.size"] == 23
        with own_style():
            pass

    begun = threading.Event()
    with restless(), ThreadPoolExecutor(1) as pool:
        pool.submit(draw)
        begun.wait()
        assert in_child(in_the_child) == (0, "")


@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_results_and_errors_come_back_from_a_pool(expected, start):
    features = [*FEATURES] if start == "fork" else ["fit", "evaluate"]
    with ProcessPoolExecutor(2, multiprocessing.get_context(start)) as pool:
        for feature, result in zip(features, pool.map(result_of, features), strict=True):
            assert_as_expected(expected, feature, result)
        scores = pool.submit(result_of("fit").score, "a.fits").result()
        np.testing.assert_allclose(scores, expected["score"])
        assert isinstance(pool.submit(prewhiten.load, "lost.npz").exception(), prewhiten.InputError)


@pytest.mark.usefixtures("expected")
def test_pickled_anomalies_keep_their_image():
    copy = pickle.loads(pickle.dumps(prewhiten.find_anomalies("fine.tif")))
    window = copy.image.read(slice(5, 9), slice(2, 30))
    assert np.array_equal(window[0], tifffile.imread("fine.tif")[5:9, 2:30])


@pytest.mark.usefixtures("expected")
@pytest.mark.parametrize("call", [evaluation, scan])
def test_a_pickled_result_gives_the_same_report(call):
    result = call()
    assert np.array_equal(pictures(pickle.loads(pickle.dumps(result))), pictures(result))
