"""Names of files: shortened for a page that gets passed around, and made safe for output."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from prewhiten.io.formats.choice import split_source

if TYPE_CHECKING:
    from prewhiten.evaluation import Result

__all__ = ["file_stems", "short_names"]

_LONGEST_PART = 60  # three of them stay under the 255 bytes that a file name may have


def short_names(names: Iterable[str]) -> dict[str, str]:
    """Each path with only as many of its folders as tell it from the others.

    >>> list(short_names(["/x/low/a.npy", "/x/high/a.npy", "/x/b.npy"]).values())
    ['low/a.npy', 'high/a.npy', 'b.npy']
    """
    parts = {name: _parts(name) for name in names}
    short = {}
    for name, own in parts.items():
        others = [other for other in parts.values() if other != own]
        depth = 1
        while any(other[-depth:] == own[-depth:] for other in others):
            depth += 1
        short[name] = str(Path(*own[-depth:]))
    return short


def _parts(name: str) -> tuple[str, ...]:
    """The folders, then the file with the array's name, whose slashes are not folders."""
    path, array = split_source(name)
    *folders, last = path.parts or (".",)
    return (*folders, last if array is None else f"{last}:{array}")


def file_stems(results: Sequence[Result]) -> list[str]:
    """A name for each observer's files, distinct even where letter case is ignored."""
    stems: dict[str, str] = {}
    for result in results:
        dataset = result.dataset or ""
        region = (result.roi or "").replace(":", "-")
        stem = unique = "_".join(filter(None, map(_safe, (result.observer, dataset, region))))
        count = 1
        while unique.lower() in stems:
            count += 1
            unique = f"{stem}_{count}"
        stems[unique.lower()] = unique
    return list(stems.values())


def _safe(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9.-]+", "_", text.replace("=", "-"))[:_LONGEST_PART].strip("_.")
