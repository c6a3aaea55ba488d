"""The kernels' rates at the paper's size, and the memory of a fit.

The Gram pass is credited only with the triangle's operations, and its time includes whitening.
"""

import re
from functools import partial
from pathlib import Path

import numpy as np

import numpy_peers
import prewhiten
from markdown_tables import row
from prewhiten import native
from speed.inputs import PAPER, READ_NOISE, describe, speckle
from speed.timing import Rival, comparison_table, ratio

TRIALS = 20  # for each case


def measure_memory(absent, present, threads):
    """The growth of the peak resident size during a fit."""

    def peak():
        return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])

    fit = prewhiten.fit
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = peak()
    fit(absent, present, read_noise=READ_NOISE, threads=threads)
    extra, given = peak() - before, absent.nbytes + present.nbytes
    sizes = f"{extra / 1e6:.0f} MB", "The input", f"{given / 1e6:.0f} MB"
    row("Memory of `fit` beyond its input", describe(absent.shape), *sizes, f"{extra / given:.1%}")


def time_gram(watch, engine, absent):
    count, pixels, side = len(absent), absent[0].size, 3072
    cases = native.Cases(absent, np.arange(count))
    factor = native.Factor([cases], np.empty((1, pixels)), np.empty(pixels))
    square, product = np.random.default_rng(0).random((2, side, side))
    totals = np.zeros((count, count)), np.zeros(count)
    gram, dgemm = watch.race(
        partial(native.add_gram, engine, factor, *totals, read_variance=np.ones(pixels)),
        partial(np.matmul, square, square, out=product),
    )
    ours = count * (count + 1) * pixels / gram.seconds / 1e9
    theirs = 2 * side**3 / dgemm.seconds / 1e9
    rates = f"{ours:.0f} GFLOP/s", "OpenBLAS `dgemm`", f"{theirs:.0f} GFLOP/s"
    row("Double-precision Gram pass", describe(absent.shape), *rates, f"{ours / theirs:.0%}")


def time_trials(watch, engine, expected, label):
    flat = expected.reshape(len(expected), -1)
    templates = np.random.default_rng(0).standard_normal((3, flat.shape[1]))
    cases, trials = native.Cases(expected, np.arange(len(flat))), np.full(len(flat), TRIALS)
    timed = watch.race(
        partial(native.score_poisson, engine, cases, templates, trials, 0),
        [Rival(partial(numpy_peers.noise_trials, flat, templates, TRIALS, watch.threads), 1)],
    )
    ours, theirs = (f"{1e9 * one.seconds / (flat.size * TRIALS):.2f} ns" for one in timed)
    row("Noise trials, for each draw", label, ours, "NumPy `poisson`", theirs, ratio(*timed[::-1]))


def run(watch):
    engine, (absent, present) = native.Engine.choose(watch.threads), speckle(PAPER)
    comparison_table()
    measure_memory(absent, present, watch.threads)
    time_gram(watch, engine, absent)
    time_trials(watch, engine, absent[:32], "The demo's images")
    time_trials(watch, engine, absent[:32] * 1e4, "10,000 times as bright")
