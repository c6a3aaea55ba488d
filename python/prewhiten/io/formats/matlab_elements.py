"""The variables of a MATLAB file of version 5 to 7, which are checked before SciPy reads any.

SciPy trusts the file: it unpacks cells of any size, and a wrong type code crashes the process.
"""

import io
import math
import struct
import zlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat

from prewhiten.io.formats.values import require_bytes
from prewhiten.io.limits import inflated, require_room

__all__ = ["variables"]

_HEADER = 128  # bytes; the last two give the byte order
_NAMED_WITHIN = 4096  # bytes of a variable, packed or not
_MATRIX, _COMPRESSED = 14, 15
_NUMBERS = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8"}
_NUMBERS |= {12: "i8", 13: "u8"}
_DATA_TYPES = {*_NUMBERS, 16, 17, 18}
_CELL, _STRUCT, _TEXT, _SPARSE, _LAST_NUMERIC = 1, 2, 4, 5, 15  # classes of array
_NUMERIC = range(_SPARSE + 1, _LAST_NUMERIC + 1)
_IS_COMPLEX = 1 << 11


def variables(path: Path, wanted: str) -> Iterator[tuple[str, Any]]:
    """Numbers, cells and structs, as `loadmat` gives them: the one `wanted`, or else all."""
    content = np.memmap(path, mode="r").data
    header = bytes(content[:_HEADER])
    order = "<" if header.endswith(b"IM") else ">"
    listed = dict(_listed(content[_HEADER:], order))
    size = 0
    for name in [wanted] if wanted in listed else listed:
        variable = listed[name]
        if _word(variable, order) == _COMPRESSED:
            plain = io.BytesIO()
            plain.writelines(inflated(path, io.BytesIO(variable[8:]), zlib.MAX_WBITS))
            variable = plain.getbuffer()
        size += len(variable)
        require_room(path, [size], 1)
        ((_, array),) = _elements(variable, order)
        _check_array(array, order)
        (_, flags), (_, sizes), *_, (code, values) = _elements(array, order)
        if _word(flags, order) & (_IS_COMPLEX | 0xFF) in _NUMERIC and code in _NUMBERS:
            shape = np.frombuffer(sizes, f"{order}i4")  # in place, where SciPy would copy them
            yield name, np.frombuffer(values, order + _NUMBERS[code]).reshape(shape, order="F")
        else:
            yield name, loadmat(io.BytesIO(header + variable))[name]


def _listed(content: memoryview, order: str) -> Iterator[tuple[str, memoryview]]:
    """SciPy's `whosmat` fails on a file that holds a string, a table or a date."""
    while content:
        code, size = struct.unpack_from(f"{order}2I", content)
        require_bytes(8 + size, len(content))
        variable, content = content[: 8 + size], content[8 + size :]
        start = variable
        if code == _COMPRESSED:
            packed = variable[8:_NAMED_WITHIN]
            start = memoryview(zlib.decompressobj().decompress(packed, _NAMED_WITHIN))
        if _word(start, order) != _MATRIX:
            raise ValueError("a variable is not an array")
        (_, flags), _, (_, name) = islice(_elements(start[8:], order), 3)
        # One without a name holds the insides of objects.
        if name and _word(flags, order) & 0xFF in (_CELL, _STRUCT, *_NUMERIC):
            yield str(name, "latin1"), variable


def _word(content: memoryview, order: str) -> int:
    return int(struct.unpack_from(f"{order}I", content)[0])


def _elements(content: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    while content:
        kind, size = struct.unpack_from(f"{order}2I", content)
        if kind >> 16:  # up to 4 bytes may share a word with their type
            yield kind & 0xFFFF, content[4:8][: kind >> 16]
            content = content[8:]
        else:
            require_bytes(8 + size, len(content))
            yield kind, content[8 : 8 + size]
            content = content[8 + size + -size % 8 :]


def _check_array(content: memoryview, order: str) -> None:
    if not (parts := [*_elements(content, order)]):  # an empty cell
        return
    flags, _ = struct.unpack(f"{order}2I", parts[0][1])
    kind, is_complex = flags & 0xFF, bool(flags & _IS_COMPLEX)
    members = [part for code, part in parts if code == _MATRIX]
    is_sound = all(code in _DATA_TYPES or code == _MATRIX for code, _ in parts)
    if kind <= _LAST_NUMERIC:
        sizes = [size for (size,) in struct.iter_unpack(f"{order}i", parts[1][1])]
        is_sound &= len(sizes) > 1 and min(sizes) >= 0
        is_sound &= kind == _SPARSE or math.prod(sizes) <= len(content)
    if _TEXT <= kind <= _LAST_NUMERIC:  # flags, sizes, name, any indices, and the values
        is_sound &= not members and len(parts) == 4 + 2 * (kind == _SPARSE) + is_complex
    if not is_sound:
        raise ValueError("the parts of an array do not agree")
    for member in members:
        _check_array(member, order)
