"""PNG images, as their stored grey levels."""

import io
import struct
import zlib
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.PngImagePlugin import PngImageFile

from prewhiten.errors import InputError
from prewhiten.io.formats.choice import require_unnamed
from prewhiten.io.formats.values import grey
from prewhiten.io.limits import require_likely
from prewhiten.io.stored import Stored

__all__ = ["decoded", "is_colour", "read"]

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_COLOUR_TYPE = 25  # its place in the file
_PALETTE = 3
_SAMPLES = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}  # in a pixel, by colour type
_GREY_MODES = {8: ("L", "L", "u1"), 16: ("I;16", "I;16B", "<u2")}  # by depth: kept, stored, type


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
    chunks = _chunks(content)
    width, height, depth, colour, _, _, is_interlaced = struct.unpack(">2I5B", chunks[b"IHDR"][0])
    bands, packed = _SAMPLES[colour], b"".join(chunks[b"IDAT"])
    if any(int.from_bytes(control[:4]) > 1 for control in chunks[b"acTL"]):
        raise InputError(f"{path} is an animation; save its frames as a multi-page TIFF.")
    if depth == 16 and bands > 1:  # Pillow would silently drop the low byte
        raise InputError(f"{path} has 16-bit colour or alpha; save it as 16-bit greyscale.")
    require_likely(path, height * width * bands * -(-depth // 8), len(content))
    if colour == 0 and depth in _GREY_MODES and not is_interlaced:
        # For a small image, opening the file in Pillow would take as long as decoding it.
        mode, stored, dtype = _GREY_MODES[depth]
        levels = Image.frombytes(mode, (width, height), packed, "zip", stored).tobytes()
        values = np.frombuffer(levels, dtype).reshape(height, width)
    else:
        with PngImageFile(io.BytesIO(content)) as image:
            values = np.asarray(image.convert("RGBA") if image.mode == "P" else image)
    # Pillow fills missing rows with zeros. Each row starts with a byte for its filter.
    if is_interlaced or colour == _PALETTE or not np.count_nonzero(values[-1]):
        needed = height * (1 + -(-width * depth * bands // 8))
        if len(zlib.decompressobj().decompress(packed, needed)) < needed:
            raise EOFError(f"it has too little data for {height} x {width} pixels")
    return values.astype(np.uint8) if values.dtype == bool else values  # Pillow's true is 255


def _chunks(content: bytes) -> dict[bytes, list[bytes]]:
    """The data of each kind. Pillow decodes pixels without looking at their checksums."""
    if not content.startswith(_SIGNATURE):
        raise ValueError("it does not start as one")
    chunks, start, kind = defaultdict(list), len(_SIGNATURE), b""
    while kind != b"IEND":
        length, kind = struct.unpack_from(">I4s", content, start)
        data, start = content[start + 8 : start + 8 + length], start + length + 12
        if zlib.crc32(data, zlib.crc32(kind)) != int.from_bytes(content[start - 4 : start]):
            raise ValueError("a checksum is wrong")
        chunks[kind].append(data)
    return chunks
