"""PNG images, as their stored grey levels."""

from pathlib import Path

import numpy as np
from PIL import Image

from prewhiten.errors import InputError
from prewhiten.io.formats.choice import require_unnamed
from prewhiten.io.formats.values import grey
from prewhiten.io.stored import Stored

__all__ = ["read"]

_BIT_DEPTH = 24  # its place in the file


def read(path: Path, name: str, wanted: str | None) -> Stored:
    require_unnamed(path, wanted)
    with path.open("rb") as stream:
        header = stream.read(_BIT_DEPTH + 1)
        Image.open(stream, formats=["PNG"]).verify()  # decoding alone ignores the checksums
        image = Image.open(stream, formats=["PNG"])
        if getattr(image, "is_animated", False):
            raise InputError(f"{path} is an animation; save its frames as a multi-page TIFF.")
        # Pillow would silently drop the low byte.
        if header[_BIT_DEPTH] == 16 and len(image.getbands()) > 1:
            raise InputError(f"{path} has 16-bit colour or alpha; save it as 16-bit greyscale.")
        values = np.asarray(image.convert("RGBA") if image.mode == "P" else image)
    if image.mode == "1":
        values = values.astype(np.uint8)  # Pillow's true is the byte 255
    return Stored.of(name, grey(name, values) if values.ndim == 3 else values)
