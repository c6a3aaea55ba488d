"""`prewhiten fit` and `score` in little memory and over MPI ranks, against the plain command."""

import numpy as np

import prewhiten
from speed.inputs import PAPER, READ_NOISE, describe, save_classes, speckle
from speed.processes import command
from speed.timing import comparison_table, require_close

INPUTS = (((64, 25, 31, 33), np.float32), (PAPER, np.float64), ((2000, 7, 61, 61), np.float32))


def time_sharing(watch, shape, dtype):
    size, threads = describe(shape, dtype), f"--threads {watch.threads}"
    fit = f"fit {save_classes(speckle(shape, dtype))} --read-noise {READ_NOISE}"
    memory = "--memory 64M" if shape[0] < 1000 else "--memory 160M"  # the Gram matrix must fit

    def compare(work, options, ranks, peer, plain):
        ours = command(f"{fit} {options} -o shared.npz", ranks)
        watch.compare(work, size, ours, peer, command(f"{fit} {plain} -o plain.npz"))
        templates = (prewhiten.load(name).template for name in ("shared.npz", "plain.npz"))
        require_close(work, *templates, 1e-9)

    compare(f"`fit {memory}`", f"{memory} {threads}", 1, "No limit", threads)
    single = "--threads 1"
    compare("`fit --shared-files`, two ranks", f"--shared-files {single}", 2, "One rank", single)
    if shape[0] < 100:
        compare("`fit --method blocks`", f"--method blocks {threads}", 1, "`factored`", threads)
    score = f"score plain.npz present.npy {threads}"
    watch.compare(
        f"`score {memory}`", size, command(f"{score} {memory}"), "No limit", command(score)
    )


def run(watch):
    comparison_table()
    for shape, dtype in INPUTS:
        time_sharing(watch, shape, dtype)
