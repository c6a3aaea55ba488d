"""Running a function in a forked child, which may be limited or killed, and imports nothing."""

import multiprocessing
import os
import sys
import warnings
from typing import NamedTuple

PATIENCE = 60  # seconds, after which a child counts as hung


class Outcome(NamedTuple):
    status: int
    stderr: str


def in_child(*steps):
    """Call each of `steps` in one child. A status below zero is the signal that killed it."""
    receiver, sender = os.pipe()  # not a file, since a step may limit the size of those

    def run():
        os.dup2(sender, 2)
        with open(os.devnull, "w") as sys.stdout:  # noqa: PTH123
            sys.stderr = os.fdopen(2, "w", buffering=1, closefd=False)
            for step in steps:
                step()

    child = multiprocessing.get_context("fork").Process(target=run)
    # Python warns of a fork among threads from 3.12 on, and that is what is tested.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child.start()
    os.close(sender)
    child.join(PATIENCE)
    child.kill()
    child.join()
    with os.fdopen(receiver) as stream:
        return Outcome(child.exitcode, stream.read())
