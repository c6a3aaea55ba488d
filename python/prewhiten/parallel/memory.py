"""How much memory a job may use."""

import math
import os
import re
import time
from contextlib import suppress
from functools import lru_cache
from numbers import Integral
from pathlib import Path

from prewhiten.errors import InputError

__all__ = ["available_memory", "memory_size", "size_text"]

_SIZE = re.compile(r"\s*([0-9]{1,18}(?:\.[0-9]+)?)\s*(?:([KMGT])(?:I?B)?|B)?\s*", re.IGNORECASE)
_USABLE_SHARE = 0.75  # the rest is for Python itself, and for others
_FRESH_SECONDS = 0.1  # asking the system takes as long as a small fit


def memory_size(size: int | str) -> int:
    """Bytes in a number, or in text such as ``64M`` or ``1.5GiB``. K is 1024."""
    if isinstance(size, Integral) and not isinstance(size, bool) and size > 0:
        return int(size)
    if not (match := isinstance(size, str) and _SIZE.fullmatch(size)):
        raise InputError(f"memory is {size!r}; give bytes, or a size such as 64M or 2G.")
    return int(float(match[1]) * 1024 ** " KMGT".index((match[2] or " ").upper()))


def size_text(size: int) -> str:
    """A size that memory_size reads, rounded up."""
    return f"{math.ceil(size / 2**20)}M" if size >= 2**20 else f"{math.ceil(size / 2**10)}K"


def available_memory(root: Path = Path("/")) -> int:
    """Most of what is free, within the limits of any container or batch job."""
    return _available_memory(root, time.monotonic() // _FRESH_SECONDS)


@lru_cache(1)
def _available_memory(root: Path, _moment: float) -> int:
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    with suppress(OSError):  # only Linux has these files
        if free := re.search(rb"MemAvailable:\s*(\d+) kB", (root / "proc/meminfo").read_bytes()):
            limits.append(1024 * int(free[1]))
        limits += _control_group_limits(root)
    return int(_USABLE_SHARE * min(limits))


@lru_cache(1)
def _control_group_limits(root: Path) -> list[int]:
    """A limit may be set on our group or on any above it, in either version of the interface."""
    limits = []
    for line in (root / "proc/self/cgroup").read_text().splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        mount, name = ("memory", "memory.limit_in_bytes") if controllers else ("", "memory.max")
        own = Path(group.lstrip("/"))
        for folder in (own, *own.parents):
            with suppress(OSError, ValueError):  # no such file, or "max"
                limits.append(int((root / "sys/fs/cgroup" / mount / folder / name).read_text()))
    return limits
