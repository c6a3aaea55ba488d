"""Time every feature beside its peer or a baseline, and print Markdown tables.

    make benchmark [ONLY="fit score"]
    cd benchmarks; python -m speed [GROUP ...] [--threads N] [--seconds S]

Rivals take turns, and each figure is a median of up to 15 rounds; a row whose round takes over
2 s is run once. A ratio is the peer's time over ours. Peers get the fastest of their settings, and
OpenBLAS the fastest of its kernels. It needs the `all` and `peers` extras, Linux, 8 GB of memory
and 4 GB in the temporary folder.
"""

import argparse
import os
import subprocess
import sys
import time
from contextlib import chdir
from importlib import import_module
from tempfile import TemporaryDirectory

import numpy as np
from threadpoolctl import threadpool_info

from prewhiten import native
from speed.timing import Stopwatch

GROUPS = (
    "kernels",
    "fit",
    "score",
    "observers",
    "files",
    "formats",
    "sharing",
    "evaluation",
    "scores",
    "simulation",
    "scanning",
    "anomalies",
    "fusion",
)
_DGEMM_PROBE = """
import numpy as np, timeit
a = np.ones((1500, 1500))
print(min(timeit.repeat(lambda: a @ a, number=1, repeat=8)))
"""


def use_best_openblas():
    """Start again, with OpenBLAS held to its fastest kernel, which it does not always choose."""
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


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("groups", nargs="*", help=f"any of {', '.join(GROUPS)}; by default all")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument(
        "--seconds", type=float, default=0.5, help="to spend on rounds, in each row"
    )
    parser.add_argument("--keep-openblas", action="store_true", help="do not seek its best kernel")
    options = parser.parse_args()
    if unknown := set(options.groups) - set(GROUPS):
        parser.error(f"there is no group {unknown.pop()!r}")
    if not options.keep_openblas:
        use_best_openblas()

    engine, blas = native.Engine.choose(options.threads), threadpool_info()[0]
    print(
        f"prewhiten on {engine.backend}; NumPy {np.__version__} with OpenBLAS {blas['version']} "
        f"on {blas['architecture']}; {engine.threads} threads"
    )
    for name in options.groups or GROUPS:
        group, start = import_module(f"speed.{name}"), time.perf_counter()
        print(f"\n### {name}\n\n{group.__doc__.strip()}", flush=True)
        with TemporaryDirectory() as folder, chdir(folder):
            group.run(Stopwatch(engine.threads, options.seconds))
        print(f"({name} took {time.perf_counter() - start:.0f} s)", file=sys.stderr)


if __name__ == "__main__":
    main()
