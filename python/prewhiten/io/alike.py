"""Reading a folder's files without parsing the same header thousands of times.

A file that equals an earlier one in all but its values has its layout too.
"""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path

from prewhiten.io.formats import read_file
from prewhiten.io.formats.outline import Outline
from prewhiten.io.formats.values import DescribedArray
from prewhiten.io.lazy import FileArray
from prewhiten.io.stored import Stored
from prewhiten.progress import track

__all__ = ["read_each"]

_LAYOUTS_TRIED = 4


def read_each(paths: Sequence[str], wanted: str | None) -> Iterator[Stored]:
    """As `read_file` on each."""
    here = "" if Path(paths[0]).is_absolute() else f"{Path.cwd()}{os.sep}"
    layouts: deque[tuple[Outline, Stored, DescribedArray]] = deque(maxlen=_LAYOUTS_TRIED)
    for path in track(paths, "Opening"):
        for outline, like, values in layouts:
            if outline.match(path):
                own = FileArray(values.shape, values.dtype, here + path, values.first_byte)
                yield Stored(f"{path}:{wanted}" if wanted else path, own, like.scale, like.offset)
                break
        else:
            yield (parsed := read_file(Path(path), wanted))
            if isinstance(found := parsed.values, DescribedArray):
                span = found.first_byte, found.first_byte + found.nbytes
                layouts.appendleft((Outline(path, span, found.incidental), parsed, found))
