"""Reading a folder's files without parsing the same header thousands of times.

A file that equals the one before it in all but its values has its layout too.
"""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from prewhiten.io.formats import read_file
from prewhiten.io.formats.outline import Outline
from prewhiten.io.formats.values import DescribedArray
from prewhiten.io.lazy import FileArray
from prewhiten.io.stored import Stored
from prewhiten.progress import track

__all__ = ["read_each"]


def read_each(paths: Sequence[str], wanted: str | None) -> Iterator[Stored]:
    """As `read_file` on each."""
    here = "" if Path(paths[0]).is_absolute() else f"{Path.cwd()}{os.sep}"
    outline = None
    for path in track(paths, "Opening"):
        if not (outline and outline.match(path)):
            yield (like := read_file(Path(path), wanted))
            outline = None
            if isinstance(values := like.values, DescribedArray):
                first_byte = values.first_byte
                outline = Outline(path, (first_byte, first_byte + values.nbytes), values.incidental)
        else:
            own = FileArray(values.shape, values.dtype, here + path, first_byte)
            yield Stored(f"{path}:{wanted}" if wanted else path, own, like.scale, like.offset)
