"""Checking a MATLAB file of version 5 to 7 before SciPy reads it.

SciPy trusts the file: it unpacks cells of any size, and a wrong type code crashes the process.
"""

import io
import math
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path

from prewhiten.io.formats.values import require_bytes
from prewhiten.io.limits import inflated

__all__ = ["checked"]

_HEADER = 128  # bytes; the last two give the byte order
_MATRIX, _COMPRESSED = 14, 15
_DATA_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
_TEXT, _SPARSE, _LAST_NUMERIC = 4, 5, 15  # classes of array
_IS_COMPLEX = 1 << 11


def checked(path: Path, variable: bytes) -> bytes:
    """A file of one variable, unpacked."""
    order = "<" if variable[_HEADER - 2 : _HEADER] == b"IM" else ">"
    if struct.unpack_from(f"{order}I", variable, _HEADER)[0] == _COMPRESSED:
        packed, plain = io.BytesIO(variable), io.BytesIO()
        plain.write(packed.read(_HEADER + 8)[:_HEADER])
        plain.writelines(inflated(path, packed, zlib.MAX_WBITS))
        variable = plain.getvalue()
    for _, content in _elements(memoryview(variable)[_HEADER:], order):
        _check_array(content, order)
    return variable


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
