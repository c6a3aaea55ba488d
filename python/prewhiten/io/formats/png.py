"""PNG images, as their stored grey levels."""

import io
import struct
import zlib
from pathlib import Path

import numpy as np
from PIL.PngImagePlugin import PngImageFile

from prewhiten.errors import InputError
from prewhiten.io.formats.choice import require_unnamed
from prewhiten.io.formats.values import grey
from prewhiten.io.stored import Stored

__all__ = ["read"]

_BIT_DEPTH = 24  # its place in the file
_FIRST_CHUNK = 8


def read(path: Path, name: str, wanted: str | None) -> Stored:
    require_unnamed(path, wanted)
    content = path.read_bytes()
    PngImageFile(io.BytesIO(content)).verify()  # decoding alone ignores the checksums
    with PngImageFile(io.BytesIO(content)) as image:
        if getattr(image, "is_animated", False):
            raise InputError(f"{path} is an animation; save its frames as a multi-page TIFF.")
        depth, bands = content[_BIT_DEPTH], len(image.getbands())
        if depth == 16 and bands > 1:  # Pillow would silently drop the low byte
            raise InputError(f"{path} has 16-bit colour or alpha; save it as 16-bit greyscale.")
        # Pillow would fill missing rows with zeros. Each row starts with a byte for its filter.
        if _unpacked_size(content) < image.height * (1 + -(-image.width * depth * bands // 8)):
            raise EOFError(f"it has too little data for {image.height} x {image.width} pixels")
        values = np.asarray(image.convert("RGBA") if image.mode == "P" else image)
    if image.mode == "1":
        values = values.astype(np.uint8)  # Pillow's true is the byte 255
    return Stored.of(name, grey(name, values) if values.ndim == 3 else values)


def _unpacked_size(content: bytes) -> int:
    unpacker, size, start, kind = zlib.decompressobj(), 0, _FIRST_CHUNK, b""
    while kind != b"IEND":
        length, kind = struct.unpack_from(">I4s", content, start)
        if kind == b"IDAT":
            size += len(unpacker.decompress(content[start + 8 : start + 8 + length]))
        start += length + 12
    return size
