"""MetaImage: an .mhd header with its data files, or both in one .mha file.

ITK is not used: it reads any path that a header names, and makes up values that are missing.
"""

import os
import re
import zlib
from collections.abc import Iterator
from itertools import islice
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from prewhiten.errors import InputError
from prewhiten.io.formats.choice import require_unnamed
from prewhiten.io.formats.values import (
    grey,
    on_disk,
    require_bytes,
    require_described,
    scaled,
    shape_from_xy,
)
from prewhiten.io.limits import beside, require_likely, require_memory
from prewhiten.io.stored import Stored

__all__ = ["read"]

_INTEGER_BYTES = {"CHAR": 1, "SHORT": 2, "INT": 4, "LONG": 4, "LONG_LONG": 8}
_TYPES = {
    **{f"MET_{name}": f"i{size}" for name, size in _INTEGER_BYTES.items()},
    **{f"MET_U{name}": f"u{size}" for name, size in _INTEGER_BYTES.items()},
    "MET_FLOAT": "f4",
    "MET_DOUBLE": "f8",
}
_NEEDED = ("NDims", "DimSize", "ElementType", "ElementDataFile")
_FIELD = re.compile(r"\s*(\w+)\s*[=:]\s*(.*)", re.DOTALL)
_NUMBERED = re.compile(r"([^%]*%[0.]?\d?[diu][^%]*?)((?: +\d+){0,3})")
_LONGEST_LINE = 1 << 16
_AT_THE_END = -1  # as a HeaderSize


class _Header(NamedTuple):
    fields: dict[str, str]
    listed: list[str]  # the lines below ElementDataFile = LIST
    end: int

    def says(self, key: str, default: bool = False) -> bool:
        return self.fields[key].startswith(("T", "t", "1")) if key in self.fields else default


def read(path: Path, name: str, wanted: str | None) -> Stored:
    require_unnamed(path, wanted)
    header = _header(path)
    fields = header.fields
    axes, channels = int(fields["NDims"]), int(fields.get("ElementNumberOfChannels", 1))
    sizes = [int(size) for size in fields["DimSize"].split()][:axes]
    if len(sizes) != axes or min(*sizes, channels) < 1:
        raise ValueError("DimSize needs a size above 0 for each of NDims axes")
    files = _data_files(path, header, sizes)
    stored = _values(name, header, files or [path], (*shape_from_xy(sizes), channels), not files)
    return scaled(
        stored,
        float(fields.get("ElementToIntensityFunctionSlope", 1)),
        float(fields.get("ElementToIntensityFunctionOffset", 0)),
    )


def _header(path: Path) -> _Header:
    fields: dict[str, str] = {}
    with path.open("rb") as stream:
        lines = map(os.fsdecode, iter(lambda: stream.readline(_LONGEST_LINE), b""))
        for line in lines:
            if field := _FIELD.match(line.removeprefix("\ufeff")):
                fields[field[1]] = field[2].strip()
            if "ElementDataFile" in fields:
                break
        if missing := [key for key in _NEEDED if key not in fields]:
            raise ValueError(f"it lacks {missing[0]}")
        is_list = fields["ElementDataFile"].split()[:1] == ["LIST"]
        listed = [*filter(None, map(str.strip, lines))] if is_list else []
        return _Header(fields, listed, stream.tell())


def _data_files(path: Path, header: _Header, sizes: list[int]) -> list[Path]:
    entry = header.fields["ElementDataFile"]
    if entry.upper() == "LOCAL":
        return []
    if header.listed:
        axes = int(entry.removeprefix("LIST").strip(" Dd") or len(sizes) - 1)
        names, needed = iter(header.listed), prod(sizes[axes:])
    elif numbered := _NUMBERED.fullmatch(entry):
        needed = sizes[-1]
        names = _numbered(numbered[1], [*map(int, numbered[2].split())], needed)
    else:
        names, needed = iter([entry]), 1
    files = [beside(path, name) for name in islice(names, needed)]
    if len(files) < needed:
        raise InputError(
            f"{path} names {len(files)} data files, but its DimSize needs {needed}; correct it."
        )
    return files


def _numbered(pattern: str, numbers: list[int], count: int) -> Iterator[str]:
    """The files of ``slice%03d.raw [first [last [step]]]``, with MetaIO's defaults."""
    first = numbers[0] if numbers else 1
    last = numbers[1] if len(numbers) > 1 else first + count - 1
    step = numbers[2] if len(numbers) > 2 else max(1, (last - first) // count)
    return (pattern % number for number in range(first, last + 1, step))


def _values(
    name: str, header: _Header, files: list[Path], samples: tuple[int, ...], is_local: bool
) -> Stored:
    """`samples` is the shape, with a last axis for the channels."""
    fields, shape = header.fields, samples[:-1]
    if (kind := fields["ElementType"].removesuffix("_ARRAY")) not in _TYPES:
        raise ValueError(f"{kind} is not a type of number")
    is_big = header.says("BinaryDataByteOrderMSB", header.says("ElementByteOrderMSB"))
    dtype = np.dtype(_TYPES[kind]).newbyteorder(">" if is_big else "<")
    size, skipped = prod(samples) * dtype.itemsize, int(float(fields.get("HeaderSize", 0)))
    is_plain = header.says("BinaryData", True) and not header.says("CompressedData")
    share, least = size // len(files), header.end * is_local
    stored_sizes = [file.stat().st_size for file in files]
    starts = [
        max(least, end - share if skipped == _AT_THE_END and is_plain else skipped)
        for end in stored_sizes
    ]
    for file, start in zip(files, starts, strict=True) if is_plain else ():
        require_described(file, start, share)
    if is_plain and len(files) == samples[-1] == 1:
        return on_disk(name, files[0], dtype, shape, starts[0], () if is_local else None)
    require_likely(name, size, sum(dict(zip(files, stored_sizes, strict=True)).values()))
    require_memory(name, size)
    values = np.empty(samples, dtype)
    for part, file, start in zip(values.reshape(len(files), -1), files, starts, strict=True):
        with file.open("rb") as stream:
            stream.seek(start)
            part[...] = _decoded(header, stream.read(share if is_plain else -1), part)
    return Stored.of(name, grey(name, values))


def _decoded(header: _Header, content: bytes, like: NDArray[Any]) -> NDArray[Any]:
    if not header.says("BinaryData", True):
        numbers = np.array(content.split(), float).reshape(like.shape)
        if like.dtype.kind != "f" and (numbers.astype(like.dtype) != numbers).any():
            raise ValueError("it has a number that its ElementType cannot hold")
        return numbers
    if header.says("CompressedData"):
        unpacker = zlib.decompressobj(32 + zlib.MAX_WBITS)  # zlib or gzip
        content = unpacker.decompress(content, like.nbytes + 1)
        if not unpacker.eof:
            raise EOFError("its compressed data does not end where the image does")
    require_bytes(like.nbytes, len(content))
    return np.frombuffer(content, like.dtype, like.size)
