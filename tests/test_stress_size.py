"""Each feature at one size and at ten times that: memory and work grow only as the job needs.

Memory is the peak of what Python and NumPy allocate, and work is the number of calls. Neither
depends on how busy the machine is. test_process.py measures what the C library holds.
"""

import cProfile
import tracemalloc
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from click.testing import CliRunner

import prewhiten
from prewhiten import simulate
from prewhiten.cli import main

SIDE = 16
IMAGE = 8 * SIDE * SIDE  # bytes
PSF = np.exp(-((np.indices((9, 9)) - 4) ** 2).sum(axis=0) / 4)


def noise(*shape):
    return np.random.default_rng(8).standard_normal(shape)


def classes(cases, frames=1):
    absent = 50 + noise(cases, frames, SIDE, SIDE)
    return absent, absent + 0.1


def measured(cases, rows=SIDE, columns=SIDE):
    absent, present = noise(2, cases, rows, columns)
    present[:, 6:10, 6:10] += 1
    return absent, present


def command(words):
    def run():
        assert CliRunner().invoke(main, words, catch_exceptions=False).exit_code == 0

    return run


def fit(*arguments, **settings):
    return partial(prewhiten.fit, *arguments, threads=1, **settings)


def evaluate(*arguments, **settings):
    return partial(prewhiten.evaluate, *arguments, threads=1, **settings)


def fit_to_folders(cases):
    for name, values in zip("ap", classes(cases), strict=True):
        Path(name).mkdir(exist_ok=True)
        for index, case in enumerate(values):
            np.save(f"{name}/{index}.npy", case)
    return fit("a", "p", read_noise=1, observer="npw")


def score_a_file(cases):
    fit(*classes(8), read_noise=1)().save("w.npz")
    np.save("cases.npy", classes(cases)[0])
    return command("score w.npz cases.npy --threads 1 -o scores.csv")


def roc_of_a_table(rows):
    table = np.column_stack([np.arange(rows) % 2, np.arange(rows) // 4, noise(rows, 2)])
    np.savetxt("s.csv", table, "%g", ",", header="truth,group,a,b", comments="")
    return command("roc s.csv")


def report(trials):
    result = evaluate(*classes(16), read_noise=1, observer="npw", trials=trials)()

    def write():
        # Drawing takes the same at any size, and would hide what the tables take.
        blank = mock.Mock(return_value=b"")
        with mock.patch.multiple("prewhiten.report.files", roc_png=blank, regions_png=blank):
            prewhiten.write_report(result, "out")

    return write


def sequence(function, frames, *arguments, **settings):
    cube, angles = 100 + noise(frames, 33, 33), np.linspace(0, 70, frames)
    return partial(function, cube, PSF, *arguments, angles=angles, center=(16, 16), **settings)


def fuse(rows):
    fine = noise(rows, 64).cumsum(axis=1)
    coarse = fine.reshape(-1, 4, 16, 4).mean(axis=(1, 3))
    return partial(prewhiten.fuse, coarse, fine, threads=1)


# Features that work by chunks or tiles have less than one here, so their scratch grows too.
# What grows: how many at first, the most bytes that one more may cost, and the call for so many.
FEATURES = {
    "fit, frames": (10, 12 * IMAGE, lambda n: fit(*classes(40, n), read_noise=1)),
    # Each case adds a row to three matrices, which have 600 columns in the end.
    "fit, cases": (60, 5 * 8 * 600, lambda n: fit(*classes(n, 4), read_noise=1)),
    "fit, files": (30, 6 * IMAGE, fit_to_folders),
    "fit channels, cases": (
        100,
        IMAGE,
        lambda n: fit(*measured(n), measured=True, observer="cho-lg"),
    ),
    "fit auto, rows": (SIDE, 8 * SIDE * 200, lambda n: fit(*measured(20, n), measured=True)),
    "score, cases": (400, IMAGE // 4, score_a_file),
    "evaluate, trials": (1000, 400, lambda n: evaluate(*classes(16), read_noise=1, trials=n)),
    "localize, cases": (
        12,
        4 * 8 * 48 * 48,
        lambda n: evaluate(
            *measured(n, 48, 48), measured=True, observer="npw", roi="0:16,0:16", localize=3
        ),
    ),
    "roc, rows": (500, 1000, roc_of_a_table),
    "lroc, cases": (2000, 400, lambda n: partial(prewhiten.lroc, *noise(2, n), noise(n) > 0)),
    "report, trials": (200, 600, report),
    "scan, frames": (12, 8 * 8 * 33 * 33, lambda n: sequence(prewhiten.scan, n, threads=1)),
    "inject, frames": (12, 3 * 8 * 33 * 33, lambda n: sequence(prewhiten.inject, n, [(9, 9, 1)])),
    "anomalies, rows": (96, 96 * 150, lambda n: partial(prewhiten.find_anomalies, noise(n, 96))),
    "estimate_field, rows": (
        64,
        64 * 150,
        lambda n: partial(prewhiten.estimate_field, noise(n, 64)),
    ),
    "fuse, rows": (64, 64 * 350, fuse),
    "simulate field, rows": (64, 64 * 150, lambda n: partial(simulate.field, (n, 64))),
    "simulate ct, scans": (4, 3 * 8 * 128 * 128, lambda n: partial(simulate.ct, scans=n)),
    "simulate ao, sequences": (
        2,
        3 * 8 * 2 * 64 * 64,
        lambda n: partial(simulate.ao, sequences=n, frames=2, threads=1),
    ),
}


def peak_and_calls(call):
    call()  # imports and caches are paid for once
    tracemalloc.start()
    try:
        with cProfile.Profile() as profile:
            call()
        return tracemalloc.get_traced_memory()[1], sum(one.callcount for one in profile.getstats())
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("feature", FEATURES)
def test_ten_times_the_size(feature, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    count, most_bytes, prepare = FEATURES[feature]
    peak, calls = peak_and_calls(prepare(count))
    larger_peak, more_calls = peak_and_calls(prepare(10 * count))
    assert (larger_peak - peak) / (9 * count) < most_bytes
    assert more_calls < 11 * calls
