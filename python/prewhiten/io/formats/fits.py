"""FITS images, plain or compressed."""

import io
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from astropy.io import fits

from prewhiten.io.formats.choice import pick
from prewhiten.io.formats.values import holds, left_on_disk
from prewhiten.io.stored import Stored

__all__ = ["read"]

_PACKINGS = {".gz": "gzip", ".bz2": "bz2"}


def read(path: Path, name: str, wanted: str | None) -> Stored:
    with _open_unpacked(path) as stream, fits.open(stream, do_not_scale_image_data=True) as units:
        images = {str(n): unit for n, unit in enumerate(units) if unit.is_image and unit.shape}
        wanted = wanted and wanted.upper()
        if wanted not in images and (wanted or len(images) > 1):
            named = {unit.name: unit for unit in images.values() if unit.name}
            images = named if len(named) == len(images) else images
        image = images[pick(path, {label: unit.shape for label, unit in images.items()}, wanted)]
        header, data = image.header.copy(), image.data
        if not _starts_as_fits(path) or isinstance(image, fits.CompImageHDU):
            return _fits_values(Stored.of(name, data), header)
        stored = left_on_disk(Stored.of(name, data), data, path, image.fileinfo()["datLoc"])
        return _fits_values(stored, header)


def _starts_as_fits(path: Path) -> bool:
    """Astropy also unpacks a compressed file whose name does not say that it is one."""
    with path.open("rb") as stream:
        return stream.read(6) == b"SIMPLE"


def _open_unpacked(path: Path) -> BinaryIO:
    """Astropy would stop reading before a compressed file's checksum, and so miss any damage."""
    if packing := _PACKINGS.get(path.suffix.lower()):
        return io.BytesIO(import_module(packing).decompress(path.read_bytes()))
    return path.open("rb")


def _fits_values(stored: Stored, header: Any) -> Stored:
    scale, offset = float(header.get("BSCALE", 1)), float(header.get("BZERO", 0))
    is_integer = stored.values.dtype.kind in "iu"
    has_blanks = is_integer and "BLANK" in header and holds(stored, header["BLANK"])
    is_uint64 = stored.values.dtype.kind == "i" and offset == 2**63  # too large for doubles
    if not (has_blanks or is_uint64):
        return replace(stored, scale=scale, offset=offset)
    raw = stored.array()
    data = raw.astype(np.uint64) + np.uint64(2**63) if is_uint64 else raw
    if has_blanks:
        data = np.ma.masked_array(data, raw == header["BLANK"])
    return Stored.of(stored.name, data, scale, 0.0 if is_uint64 else offset)
