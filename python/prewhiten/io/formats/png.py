"""PNG images, as their stored grey levels."""

import io
import struct
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL.PngImagePlugin import PngImageFile

from prewhiten.errors import InputError
from prewhiten.io.formats.choice import require_unnamed
from prewhiten.io.formats.values import grey
from prewhiten.io.limits import require_likely
from prewhiten.io.stored import Stored

__all__ = ["decoded", "is_colour", "read"]

_BIT_DEPTH, _COLOUR_TYPE = 24, 25  # their places in the file
_FIRST_CHUNK = 8


def read(path: Path, name: str, wanted: str | None) -> Stored:
    require_unnamed(path, wanted)
    values = decoded(path)
    return Stored.of(name, grey(name, values) if values.ndim == 3 else values)


def is_colour(path: Path) -> bool:
    """Whether it stores red, green and blue, with or without alpha."""
    with path.open("rb") as stream:
        return stream.read(_COLOUR_TYPE + 1)[_COLOUR_TYPE:] in (b"\2", b"\6")


def decoded(path: Path) -> NDArray[Any]:
    """Rows x columns, and a last axis if there is colour or alpha."""
    content = path.read_bytes()
    with PngImageFile(io.BytesIO(content)) as image:
        pieces = _image_chunks(content)
        if getattr(image, "is_animated", False):
            raise InputError(f"{path} is an animation; save its frames as a multi-page TIFF.")
        (width, height), depth, bands = image.size, content[_BIT_DEPTH], len(image.getbands())
        if depth == 16 and bands > 1:  # Pillow would silently drop the low byte
            raise InputError(f"{path} has 16-bit colour or alpha; save it as 16-bit greyscale.")
        require_likely(path, height * width * bands * -(-depth // 8), len(content))
        values = np.asarray(image)
        # Pillow fills missing rows with zeros. Each row starts with a byte for its filter.
        if image.info.get("interlace") or not np.count_nonzero(values[-1]):
            needed = height * (1 + -(-width * depth * bands // 8))
            if len(zlib.decompressobj().decompress(b"".join(pieces), needed)) < needed:
                raise EOFError(f"it has too little data for {height} x {width} pixels")
        if image.mode == "P":
            return np.asarray(image.convert("RGBA"))
    return values.astype(np.uint8) if image.mode == "1" else values  # Pillow's true is 255


def _image_chunks(content: bytes) -> list[bytes]:
    """The compressed pixels. Pillow decodes them without looking at their checksums."""
    pieces, start, kind = [], _FIRST_CHUNK, b""
    while kind != b"IEND":
        length, kind = struct.unpack_from(">I4s", content, start)
        data, start = content[start + 8 : start + 8 + length], start + length + 12
        if zlib.crc32(data, zlib.crc32(kind)) != int.from_bytes(content[start - 4 : start]):
            raise ValueError("a checksum is wrong")
        if kind == b"IDAT":
            pieces.append(data)
    return pieces
