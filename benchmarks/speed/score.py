"""`Observer.score` in process, against merely reading the array, and against NumPy's product.

The read is the fastest of NumPy's `max` and BLAS's `dot` and `gemv` over the same bytes.
"""

from functools import partial

import numpy as np

import numpy_peers
import prewhiten
from markdown_tables import row, table
from speed.inputs import PAPER, READ_NOISE, describe, speckle
from speed.timing import Rival, ratio, require_close

SHAPES = ((20, 1, 31, 33), (4000, 1, 63, 61), (257, 25, 57, 55), PAPER)
_ROW_WORDS = 2048


def reads(cases, threads):
    """Ways to touch every byte, but for a last partial row."""
    raw = cases.reshape(-1).view(np.uint8)
    rows = raw[: raw.size - raw.size % (8 * _ROW_WORDS)].view(np.float64).reshape(-1, _ROW_WORDS)
    ones = np.ones(_ROW_WORDS)

    def in_threads(read, count):
        parts = np.array_split(rows, count)
        quiet = np.errstate(all="ignore")(read)  # bytes of other types make any double
        return Rival(partial(numpy_peers.in_threads, quiet, parts, count), 1)

    ways = (
        lambda part: part.view(np.int32).max(),
        lambda part: np.vdot(part, part),
        lambda part: np.dot(part, ones),
    )
    by_blas = Rival(np.errstate(all="ignore")(partial(np.dot, rows, ones)), threads)
    return [by_blas, *(in_threads(way, count) for way in ways for count in {1, threads})]


def products(cases, template, threads):
    given = cases.reshape(len(cases), -1), template.ravel()
    settings = {(1, 1), (1, threads), (threads, 1)}
    return [Rival(partial(numpy_peers.scores, *given, workers), blas) for workers, blas in settings]


def run(watch):
    table("Cases", "`score`", "GB/s", "Reading", "Share of its rate", "NumPy", "Ratio")
    for shape in SHAPES:
        absent, present = speckle(shape)
        observer = prewhiten.fit(absent[:20], present[:20], read_noise=READ_NOISE)
        for dtype in (np.float64, np.float32, np.uint16):
            cases, size = present.astype(dtype), describe(shape, dtype)
            ours, read, product = watch.race(
                partial(observer.score, cases, threads=watch.threads),
                reads(cases, watch.threads),
                products(cases, observer.template, watch.threads),
            )
            require_close(f"score, {size}", ours.result, product.result, 1e-10)
            rate, share = cases.nbytes / ours.seconds / 1e9, read.seconds / ours.seconds
            row(size, ours, f"{rate:.1f}", read, f"{share:.0%}", product, ratio(product, ours))
