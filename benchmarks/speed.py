"""Time prewhiten beside NumPy at the paper's size, and print a Markdown table.

    python benchmarks/speed.py [--threads N] [--rounds N]

Rivals take turns in one process, and each figure is the median of the rounds. OpenBLAS runs on
whichever of its kernels multiplies fastest here, which is not always the one that it would choose.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

import numpy_peers
import prewhiten
from prewhiten import native

READ_NOISE = 1.0
TRIALS = 20  # for each of 512 cases
_BLAS_IDLE_SECONDS = 0.15  # OpenBLAS threads spin this long, and would slow the next rival
_DGEMM_PROBE = """
import numpy as np, timeit
a = np.ones((1500, 1500))
print(min(timeit.repeat(lambda: a @ a, number=1, repeat=8)))
"""


def use_best_openblas():
    """Start again, with OpenBLAS held to its fastest kernel."""
    plain = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
    kernels = {"avx512": "SkylakeX", "avx2": "Haswell"}
    choices = [plain] + [
        plain | {"OPENBLAS_CORETYPE": kernels[backend]}
        for backend in native.available_backends()
        if backend in kernels
    ]

    def seconds(environment):
        return float(subprocess.check_output([sys.executable, "-c", _DGEMM_PROBE], env=environment))

    os.execve(sys.executable, [*sys.orig_argv, "--keep-openblas"], min(choices, key=seconds))


def race(rivals, rounds):
    """Median seconds for each rival."""
    times = {name: [] for name in rivals}
    for _ in range(rounds):
        for name, rival in rivals.items():
            time.sleep(_BLAS_IDLE_SECONDS)
            start = time.perf_counter()
            rival()
            times[name].append(time.perf_counter() - start)
    return {name: median(values) for name, values in times.items()}


def row(work, ours, peer="", theirs="", ratio=""):
    print(f"| {work} | {ours} | {peer} | {theirs} | {ratio} |", flush=True)


def time_fit(absent, present, threads, rounds):
    flat = (absent.reshape(len(absent), -1), present.reshape(len(present), -1), READ_NOISE, threads)

    def tuned(dtype):
        widths = {w: partial(numpy_peers.blocked, *flat, dtype, w) for w in (2048, 4096, 8192)}
        seconds = race(widths, 3)
        return widths[min(seconds, key=seconds.get)]

    peers = {
        "NumPy, one `dsyrk`": partial(numpy_peers.plain, *flat, np.ones_like(flat[0])),
        "NumPy, blocked and threaded": tuned(np.float64),
        "NumPy, the same in float32, refined": tuned(np.float32),
    }
    ours = partial(prewhiten.fit, absent, present, read_noise=READ_NOISE, threads=threads)
    template = ours().template.ravel()
    for name, peer in peers.items():
        if np.linalg.norm(peer() - template) > 1e-10 * np.linalg.norm(template):
            sys.exit(f"{name} does not agree with prewhiten to 1e-10")
    seconds = race({"ours": ours, **peers}, rounds)
    for name in peers:
        ratio = seconds[name] / seconds["ours"]
        row("`fit`", f"{seconds['ours']:.3f} s", name, f"{seconds[name]:.3f} s", f"{ratio:.2f}")


def time_gram(cases, engine, rounds):
    """Ours counts only the triangle's operations, and its time includes whitening and packing."""
    count, pixels, side = cases.count, cases.pixels, 3072
    factor = native.Factor([cases], [native.Mean.empty(pixels)], np.empty(pixels))
    square, product = np.random.default_rng(0).random((2, side, side))
    rivals = {
        "ours": partial(
            native.add_gram,
            engine,
            factor,
            np.zeros((count, count)),
            np.zeros(count),
            read_variance=np.ones(pixels),
        ),
        "dgemm": partial(np.matmul, square, square, out=product),
    }
    with threadpool_limits(engine.threads):
        seconds = race(rivals, rounds)
    ours = count * (count + 1) * pixels / seconds["ours"] / 1e9
    theirs = 2 * side**3 / seconds["dgemm"] / 1e9
    rates = f"{ours:.0f} GFLOP/s", "OpenBLAS `dgemm`", f"{theirs:.0f} GFLOP/s"
    row("Double-precision Gram pass", *rates, f"{ours / theirs:.0%}")


def time_trials(absent, engine, label):
    """A sixteenth of one class, since NumPy takes half a minute for the whole."""
    expected = absent[: len(absent) // 16]
    flat = expected.reshape(len(expected), -1)
    templates = np.random.default_rng(0).standard_normal((3, flat.shape[1]))
    cases, trials = native.Cases(expected, np.arange(len(flat))), np.full(len(flat), TRIALS)
    rivals = {
        "ours": partial(native.score_poisson, engine, cases, templates, trials, 0),
        "numpy": partial(numpy_peers.noise_trials, flat, templates, TRIALS, engine.threads),
    }
    seconds = race(rivals, 3)
    ours, theirs = (f"{1e9 * seconds[name] / (flat.size * TRIALS):.2f} ns" for name in rivals)
    ratio = f"{seconds['numpy'] / seconds['ours']:.0f}"
    row(f"Noise trials, {label}, for each draw", ours, "NumPy `poisson`", theirs, ratio)


def measure_memory(absent, present, threads):
    """The growth of the peak resident size during the process's first fit."""

    def peak():
        return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])

    fit = prewhiten.fit
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = peak()
    fit(absent, present, read_noise=READ_NOISE, threads=threads)
    extra, given = peak() - before, absent.nbytes + present.nbytes
    sizes = f"{extra / 1e6:.0f} MB", "The input", f"{given / 1e6:.0f} MB"
    row("Memory of `fit` beyond its input", *sizes, f"{extra / given:.1%}")


def time_commands(folder, threads):
    commands = {
        "`prewhiten fit` from `.npy` files": "fit absent.npy present.npy --read-noise 1 -o w.npz",
        "`prewhiten demo`": "demo",
    }
    program = [sys.executable, "-m", "prewhiten"]
    run = partial(subprocess.run, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    rivals = {
        name: partial(run, [*program, *command.split(), f"--threads={threads}"])
        for name, command in commands.items()
    }
    for name, seconds in race(rivals, 3).items():
        row(name, f"{seconds:.2f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--keep-openblas", action="store_true", help="do not seek its best kernel")
    options = parser.parse_args()
    if not options.keep_openblas:
        use_best_openblas()

    engine = native.Engine.choose(options.threads)
    blas = threadpool_info()[0]
    print(
        f"prewhiten on {engine.backend}; NumPy {np.__version__} with OpenBLAS {blas['version']} "
        f"on {blas['architecture']}; {engine.threads} threads\n"
    )
    row("Work", "prewhiten", "Against", "Its figure", "Ratio")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        simulate = [sys.executable, "-m", "prewhiten", "simulate", "ao", "-o", folder]
        subprocess.run(simulate, check=True, stdout=subprocess.DEVNULL)
        absent, present = (np.load(f"{folder}/{name}.npy") for name in ("absent", "present"))
        if sys.platform == "linux":
            measure_memory(absent, present, engine.threads)
        time_fit(absent, present, engine.threads, options.rounds)
        time_gram(native.Cases(absent, np.arange(len(absent))), engine, options.rounds)
        time_trials(absent, engine, "the demo's images")
        time_trials(absent * 1e4, engine, "10,000 times as bright")
        time_commands(folder, engine.threads)


if __name__ == "__main__":
    main()
