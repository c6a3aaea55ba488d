"""Timing rivals in turn, and printing how they compare."""

import math
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from markdown_tables import row, table
from speed.processes import Finished, script

_BATCH_SECONDS = 0.01  # shorter calls are warmed up, and repeated until they last this long
_LONG_SECONDS = 0.3  # the first run of a call this long counts; the median discards a cold one
_FEWEST_ROUNDS, _MOST_ROUNDS = 3, 15
_FEWEST_ROUNDS_BUDGETS = 4  # a round that takes more budgets than this is not repeated


class Rival(NamedTuple):
    call: Callable[[], Any]
    blas_threads: int


class Timed:
    """One rival's times so far, and its first result."""

    def __init__(self, rival):
        self.rival, self.batch, self.times = rival, 1, []
        self.result = self.take_turn()
        if self.seconds < _BATCH_SECONDS:
            self.batch = math.ceil(_BATCH_SECONDS / self.seconds)
        if self.seconds < _LONG_SECONDS:
            self.times.clear()
            self.take_turn()

    @property
    def seconds(self):
        return median(self.times)

    def take_turn(self):
        call, blas_threads = self.rival
        _wait_until_idle()
        with threadpool_limits(blas_threads):
            for _ in range(self.batch if self.batch > 1 else 0):
                call()
            start = time.perf_counter()
            for _ in range(self.batch):
                result = call()
            seconds = (time.perf_counter() - start) / self.batch
        self.times.append(result.seconds if isinstance(result, Finished) else seconds)
        return result

    def __str__(self):
        is_process = isinstance(self.result, Finished)
        return duration(self.seconds) + (f", {self.result.peak:,.0f} MiB" if is_process else "")


def _wait_until_idle():
    """OpenBLAS's threads spin for 0.1 s after a call, and would slow the next rival."""
    for _ in range(50):
        before = time.process_time()
        time.sleep(0.01)
        if time.process_time() - before < 0.001:
            return


@dataclass(frozen=True)
class Stopwatch:
    threads: int
    budget: float  # seconds for the rounds of one race

    def on_any_threads(self, call):
        """A peer's settings, if it has none but the number of BLAS threads."""
        return [Rival(call, count) for count in sorted({1, self.threads})]

    def script_on_any_threads(self, line):
        """The same for a script that spends its time in BLAS."""
        return [Rival(script(line, count), count) for count in sorted({1, self.threads})]

    def race(self, *entries):
        """A Timed for each entry: a call, or a list of Rivals of which the fastest is kept."""
        timed = [
            _fastest(entry) if isinstance(entry, list) else Timed(Rival(entry, self.threads))
            for entry in entries
        ]
        lap = sum(max(one.seconds, 3 * _BATCH_SECONDS) for one in timed)
        fewest = _FEWEST_ROUNDS if lap < _FEWEST_ROUNDS_BUDGETS * self.budget else 1
        for _ in range(max(min(int(self.budget / lap), _MOST_ROUNDS), fewest) - 1):
            for one in timed:
                one.take_turn()
        return timed

    def compare(self, work, size, ours, peer, theirs):
        """Race two entries, print a row of `comparison_table`, and return both results."""
        mine, other = self.race(ours, theirs)
        comparison_row(work, size, mine, peer, other)
        return mine.result, other.result


def _fastest(rivals):
    """Close settings get more turns, so that one slow run does not decide."""
    timed = [Timed(rival) for rival in rivals]
    least = min(one.seconds for one in timed)
    close = [one for one in timed if one.seconds < 1.5 * least]
    for one in close * 2 if len(close) > 1 and least < 0.2 else []:
        one.take_turn()
    return min(close, key=lambda one: one.seconds)


def comparison_table():
    table("Work", "Input", "prewhiten", "Against", "Its figure", "Ratio")


def comparison_row(work, size, ours, peer, theirs):
    row(work, size, ours, peer, theirs, ratio(theirs, ours))


def _significant(value, digits):
    return f"{value:,.{max(digits - 1 - math.floor(math.log10(value)), 0)}f}"


def duration(seconds):
    value, unit = (seconds, "s") if seconds >= 1 else (1e3 * seconds, "ms")
    return f"{_significant(value, 3)} {unit}"


def ratio(theirs, ours):
    return _significant(theirs.seconds / ours.seconds, 3)


def require_close(what, ours, theirs, tolerance):
    error = np.linalg.norm(np.ravel(theirs) - np.ravel(ours)) / np.linalg.norm(ours)
    if not error <= tolerance:
        sys.exit(f"{what}: the results differ by {error:.1e}, and {tolerance:.0e} is allowed")
