"""`prewhiten fit` and `score` as whole commands, against the scripts in `benchmarks/speed/scripts`.

Files are in the page cache. Each figure includes start-up, and gives the peak memory.
"""

from contextlib import chdir
from tempfile import TemporaryDirectory

import numpy as np

import prewhiten
from speed.inputs import PAPER, READ_NOISE, describe, save_classes, speckle
from speed.processes import command, python
from speed.timing import comparison_table, require_close

INPUTS = (
    ((20, 1, 31, 33), np.float64, ".npy"),
    ((20, 1, 31, 33), np.uint16, ".fits"),
    (PAPER, np.float64, ".npy"),
    (PAPER, np.float32, ".fits"),
    (PAPER, np.uint16, ".fits"),
    ((3000, 1, 45, 47), np.float32, "folder of .npy"),
    ((3000, 1, 45, 47), np.uint16, "folder of .fits"),
)


def time_files(watch, shape, dtype, form):
    paths, threads = save_classes(speckle(shape, dtype), form), f"--threads {watch.threads}"
    size, present = f"{describe(shape, dtype)}, {form}", paths.split()[1]
    ours = command(f"fit {paths} --read-noise {READ_NOISE} {threads} -o w.npz")
    theirs = watch.script_on_any_threads(f"fit {paths} {READ_NOISE} w.npy")
    watch.compare("`fit`", size, ours, "NumPy script", theirs)
    require_close(f"fit, {size}", prewhiten.load("w.npz").template, np.load("w.npy"), 1e-8)

    ours = command(f"score w.npz {present} {threads} -o ours.csv")
    theirs = watch.script_on_any_threads(f"score w.npy {present} w.csv")
    watch.compare("`score`", size, ours, "NumPy script", theirs)
    scores = np.loadtxt("ours.csv", delimiter=",", skiprows=1, usecols=-1)
    require_close(f"score, {size}", scores, np.loadtxt("w.csv"), 1e-7)


def run(watch):
    comparison_table()
    watch.compare("`--help`", "", command("--help"), "Starting Python", python("-c", ""))
    watch.compare("`info`", "", command("info"), "Importing NumPy", python("-c", "import numpy"))
    for given in INPUTS:
        with TemporaryDirectory() as folder, chdir(folder):
            time_files(watch, *given)
