"""FITS images, plain or compressed."""

import bz2
import gzip
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
from astropy.io import fits

from prewhiten.io.formats.choice import pick
from prewhiten.io.formats.outline import Span
from prewhiten.io.formats.values import holds, on_disk, require_bytes, scaled
from prewhiten.io.limits import require_room, unpacked
from prewhiten.io.stored import Stored

__all__ = ["read"]

_PACKINGS: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"BZ": bz2}  # by a file's first bytes
_TYPES = {8: "u1", 16: ">i2", 32: ">i4", 64: ">i8", -32: ">f4", -64: ">f8"}  # by BITPIX
_CARD = 80
_COUNTS, _MOST_AXES = ("NAXIS", "ZNAXIS", "TFIELDS"), 999  # the standard's limit
# The start of a card whose value cannot change how any image is read.
_INCIDENTAL = re.compile(
    rb"COMMENT |HISTORY |(?!(HIERARCH)? *(SIMPLE|XTENSION|EXTNAME|BITPIX|NAXIS|[PG]COUNT|GROUPS"
    rb"|BSCALE|BZERO|BLANK|ZIMAGE|END\b))[^=]+=",
    re.IGNORECASE,
)


def read(path: Path, name: str, wanted: str | None) -> Stored:
    with path.open("rb") as file:
        stream = _content(path, file)
        _check_sizes(stream)
        with fits.open(stream, do_not_scale_image_data=True) as units:
            image = _chosen(path, units, wanted)
            header = image.header.copy()
            dtype = np.dtype(_TYPES[header["BITPIX"]])
            if stream is not file or isinstance(image, fits.CompImageHDU):
                require_room(path, image.shape, dtype.itemsize)
                return _fits_values(Stored.of(name, image.data), header)
            # Whether BLANK applies depends on the values.
            incidental = None if "BLANK" in header else [*_incidental(file, units)]
            start = image.fileinfo()["datLoc"]
            return _fits_values(on_disk(name, path, dtype, image.shape, start, incidental), header)


def _content(path: Path, file: IO[bytes]) -> IO[bytes]:
    """Astropy would unpack a file of any size, and stop before the checksum that shows damage."""
    packing, stream = _PACKINGS.get(file.read(2)), file
    if packing:
        with packing.open(path) as packed:
            stream = unpacked(path, packed)
    stream.seek(0)
    if stream.read(6) != b"SIMPLE":
        raise ValueError("it does not start with SIMPLE")
    stream.seek(0)
    return stream


def _check_sizes(stream: IO[bytes]) -> None:
    """Astropy would count to any number of axes, and go round for ever at a negative size."""
    end, place = stream.seek(0, os.SEEK_END), 0
    while place < end:
        stream.seek(place)
        try:
            header = fits.Header.fromfile(stream)
        except EOFError, OSError, ValueError:  # Astropy passes over what follows the last unit
            break
        for card in header.cards:
            if card.keyword in _COUNTS and card.value not in range(_MOST_AXES + 1):
                raise ValueError(f"its {card.keyword} is {card.value!r}")
        if (size := header.data_size_padded) < 0:
            raise ValueError("its header has a negative size")
        if not place:
            require_bytes(stream.tell() + header.data_size, end)
        place = stream.tell() + size
    stream.seek(0)


def _chosen(path: Path, units: Any, wanted: str | None) -> Any:
    images = {str(number): one for number, one in enumerate(units) if one.is_image and one.shape}
    wanted = wanted and wanted.upper()
    if wanted not in images and (wanted or len(images) > 1):
        named = {unit.name: unit for unit in images.values() if unit.name}
        images = named if len(named) == len(images) else images
    return images[pick(path, {label: unit.shape for label, unit in images.items()}, wanted)]


def _incidental(file: IO[bytes], units: Any) -> Iterator[Span]:
    """The values of cards such as DATE-OBS, which differ among the files of one night."""
    for unit in units:
        place = unit.fileinfo()
        file.seek(place["hdrLoc"])
        for start in range(place["hdrLoc"], place["datLoc"], _CARD):
            if keyword := _INCIDENTAL.match(file.read(_CARD)):
                yield start + keyword.end(), start + _CARD


def _fits_values(stored: Stored, header: Any) -> Stored:
    scale, offset = float(header.get("BSCALE", 1)), float(header.get("BZERO", 0))
    is_integer = stored.values.dtype.kind in "iu"
    has_blanks = is_integer and "BLANK" in header and holds(stored, header["BLANK"])
    # As doubles, values near -2**63 would lose their last digits before BZERO is added.
    is_uint64 = stored.values.dtype.kind == "i" and (scale, offset) == (1, 2**63)
    if not (has_blanks or is_uint64):
        return scaled(stored, scale, offset)
    raw = stored.array()
    data = raw.astype(np.uint64) + np.uint64(2**63) if is_uint64 else raw
    if has_blanks:
        data = np.ma.masked_array(data, raw == header["BLANK"])
    return scaled(Stored.of(stored.name, data), scale, 0.0 if is_uint64 else offset)
