"""Whole commands as rivals: their time with start-up, and their peak memory."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import NamedTuple

# A small process in between, since a child inherits its parent's peak memory.
_WATCH = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""
_BENCHMARKS = Path(__file__).resolve().parents[1]


class Finished(NamedTuple):
    seconds: float
    peak: float  # MiB: the greatest resident size of any process, with mapped files
    printed: str


def _run(*words, **variables):
    environment = os.environ | {"PYTHONPATH": str(_BENCHMARKS)} | variables
    watched = [sys.executable, "-S", "-c", _WATCH, *words]
    *printed, usage = subprocess.check_output(watched, env=environment, text=True).splitlines()
    return Finished(*map(float, usage.split()), "\n".join(printed))


def python(*words, **variables):
    return partial(_run, sys.executable, *words, **variables)


def command(line, ranks=1):
    """`prewhiten LINE`."""
    launcher = ["mpiexec", "-n", str(ranks)] if ranks > 1 else []
    return partial(_run, *launcher, sys.executable, "-m", "prewhiten", *line.split())


def script(line, blas_threads=1):
    """A module of `speed.scripts`, and its arguments. Threads slow BLAS on small matrices."""
    words = f"speed.scripts.{line}".split()
    return python("-m", *words, OPENBLAS_NUM_THREADS=str(blas_threads))
