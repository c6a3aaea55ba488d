"""Time fits out of core and over MPI ranks, and print a Markdown table.

    python benchmarks/cluster.py [--skip-slow]

It needs mpiexec on the PATH, Linux, and 10 GB in the temporary folder. Times are of whole commands
with the files in the page cache, and memory is the greatest peak resident size of any process.
"""

import argparse
import tempfile
from contextlib import chdir
from pathlib import Path
from statistics import median

import numpy as np

from speed.processes import command


def write_classes(folder, shape, dtype):
    """Speckle-like cases, written one at a time."""
    rng = np.random.default_rng(0)
    brightness = rng.uniform(1, 300, shape[1:]).astype(np.float32)
    with (folder / "a.npy").open("wb") as absent, (folder / "p.npy").open("wb") as present:
        header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
        for stream in (absent, present):
            np.lib.format.write_array_header_1_0(stream, header)
        for _ in range(shape[0]):
            case = (brightness * rng.standard_exponential(shape[1:], np.float32)).astype(dtype)
            case.tofile(absent)
            (case + 1).tofile(present)


def fit(folder, ranks, options):
    """Seconds, and the peak in MiB."""
    noise = "" if "--measured" in options else "--read-noise 1"
    with chdir(folder):
        return command(f"fit a.npy p.npy {noise} -o w.npz {options}", ranks)()[:2]


def compare(folder, size, runs, rounds):
    """The runs take turns, and each figure is the median of the rounds."""
    results = [[fit(folder, *run) for run in runs] for _ in range(rounds)]
    for (ranks, options), figures in zip(runs, zip(*results, strict=True), strict=True):
        seconds, peak = map(median, zip(*figures, strict=True))
        shown = f"`{options}`" if options else ""
        print(f"| {size} | {ranks} | {shown} | {seconds:.2f} | {peak:.0f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--skip-slow", action="store_true", help="leave out the blocks method")
    skip_slow = parser.parse_args().skip_slow
    print("| Each class | Ranks | Options | Seconds | Peak, MiB |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        folder, bounded = Path(name), "--memory 64M"
        write_classes(folder, (512, 25, 64, 64), np.float64)
        compare(folder, "The paper's", [(1, ""), (1, bounded), (2, ""), (3, bounded)], 5)
        if not skip_slow:
            runs = [(1, "--method blocks"), (2, f"--method blocks {bounded}")]
            compare(folder, "The paper's", runs, 1)

        write_classes(folder, (3000, 40, 64, 64), np.float32)
        runs = [
            (1, "--threads 1"),
            (2, "--threads 1 --shared-files"),
            (2, "--threads 1"),
            (1, "--threads 2"),
        ]
        compare(folder, "3,000 x 40 frames, float32", runs, 3)

        write_classes(folder, (1000, 48, 64, 64), np.float32)
        exact = "--measured --observer hotelling --threads 1"
        compare(
            folder, "1,000 x 48 frames, float32", [(1, exact), (2, f"{exact} --shared-files")], 3
        )

        write_classes(folder, (512, 250, 64, 64), np.float64)
        compare(folder, "Ten times the frames", [(1, ""), (1, bounded), (3, bounded)], 1)


if __name__ == "__main__":
    main()
