"""`fit(read_noise=)` in process, against the NumPy fits of `benchmarks/numpy_peers.py`.

Each cell gives the peer's time and the ratio, which is bold if it is under the target.
"""

import math
from functools import partial

import numpy as np

import numpy_peers
import prewhiten
from markdown_tables import row, table
from speed.inputs import PAPER, READ_NOISE, describe, speckle
from speed.timing import Rival, ratio, require_close

INPUTS = (
    ((20, 1, 31, 33), np.float64),
    ((50, 3, 27, 29), np.float32),
    ((200, 1, 41, 37), np.uint16),
    ((700, 1, 15, 17), np.float64),
    ((21, 13, 61, 63), np.float64),
    ((101, 5, 45, 47), np.float32),
    ((300, 1, 59, 61), np.float64),
    ((4000, 1, 17, 19), np.float64),
    ((37, 100, 47, 49), np.uint16),
    ((1001, 3, 39, 41), np.float32),
    ((4000, 1, 63, 61), np.float32),
    ((257, 25, 57, 55), np.float64),
    ((263, 25, 55, 57), np.uint16),
    ((300, 100, 33, 35), np.float32),
    (PAPER, np.float64),
    (PAPER, np.float32),
    ((2000, 7, 61, 61), np.float64),
    ((2000, *PAPER[1:]), np.float64),
)
TOLERANCE = 1e-8  # the float64 peers do not refine, and are themselves off by up to 1e-9
_LONG_WORK = 1e10  # multiplications, beyond which one thread and narrow blocks never win


def target(shape):
    values = math.prod(shape)
    if values >= 0.99 * math.prod(PAPER):
        return 2.5
    return 2.0 if values >= 2e7 and shape[0] >= 256 else 1.5 if values >= 1e6 else 1.0


def peers(absent, present, threads):
    """The settings of the textbook fit, of the best in float64, and of the mixed one."""
    (cases, pixels), given = absent.shape, (absent, present, READ_NOISE)
    is_long = cases**2 * pixels > _LONG_WORK
    counts = {threads} if is_long else {1, threads}
    room = np.ones(absent.shape)  # so that NumPy waits for no new pages

    def whole(fit):
        return [Rival(partial(fit, *given, room), count) for count in counts]

    def blocked(dtype):
        widths = (4096, 8192) if is_long and cases > 1000 else (2048, 4096, 8192)
        return [
            Rival(partial(numpy_peers.blocked, *given, workers, dtype, width), blas_threads)
            for workers, blas_threads in {(count, 1) for count in counts} | {(1, threads)}
            for width in {min(width, pixels) for width in widths}
            if workers > 1 or not is_long or pixels < 2 * cases
        ]

    best = whole(numpy_peers.smaller_side) + (blocked(np.float64) if cases < pixels else [])
    return whole(numpy_peers.plain), best, blocked(np.float32)


def time_fit(watch, shape, dtype):
    classes, size = speckle(shape, dtype), describe(shape, dtype)
    ours, *theirs = watch.race(
        partial(prewhiten.fit, *classes, read_noise=READ_NOISE, threads=watch.threads),
        *peers(*(one.reshape(len(one), -1) for one in classes), watch.threads),
    )
    cells = []
    for peer in theirs:
        require_close(f"fit, {size}", ours.result.template, peer.result, TOLERANCE)
        mark = "**" if peer.seconds < target(shape) * ours.seconds else ""
        cells.append(f"{peer}, {mark}{ratio(peer, ours)}{mark}")
    row(size, f"{math.prod(shape):.1e}".replace("+0", ""), ours, *cells, f"{target(shape):g}")


def run(watch):
    table("Each class", "Values", "`fit`", "Textbook", "Best float64", "Mixed precision", "Target")
    for shape, dtype in INPUTS:
        time_fit(watch, shape, dtype)
