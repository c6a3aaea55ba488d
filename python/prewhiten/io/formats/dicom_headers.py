"""The headers of a series. pydicom parses one file of each layout, and the others are cut alike."""

import math
import zlib
from collections import defaultdict, deque
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydicom import dcmread, filereader, uid
from pydicom.datadict import tag_for_keyword
from pydicom.dataelem import convert_raw_data_element

from prewhiten.io.formats.outline import Outline
from prewhiten.io.formats.values import require_bytes
from prewhiten.io.limits import inflated

__all__ = ["PIXEL_FIELDS", "Header", "Headers"]

PIXEL_FIELDS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
_KEYWORDS = {
    tag_for_keyword(keyword): keyword
    for keywords in (
        ("SOPInstanceUID", "SeriesInstanceUID", "SeriesNumber", "SeriesDescription", "ImageType"),
        ("NumberOfFrames", "Rows", "Columns", "ImagePositionPatient", "ImageOrientationPatient"),
        ("TemporalPositionIndex", "TemporalPositionIdentifier", "AcquisitionNumber"),
        ("FrameAcquisitionDateTime", "AcquisitionDateTime", "AcquisitionDate", "AcquisitionTime"),
        ("InstanceNumber", "RescaleSlope", "RescaleIntercept", "ModalityLUTSequence"),
        ("PerFrameFunctionalGroupsSequence", "SharedFunctionalGroupsSequence"),
    )
    for keyword in keywords
}
_PLAIN_SYNTAXES = (uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian)
_DEFERRED = 1 << 14  # bytes; longer values are read only if their series is chosen
_LAYOUTS_TRIED = 6  # among files of one size
_PIXELS, _INSTANCE, _CHARACTER_SET = 0x7FE00010, 0x00020003, 0x00080005
_PIXEL_FORMAT = range(0x00280000, 0x00281000)
_UNDEFINED = 0xFFFFFFFF  # as a length


class _Plain(NamedTuple):
    """Grey levels that follow one another in the file."""

    first_byte: int
    dtype: np.dtype[Any]
    unused_bits: int


class Header(NamedTuple):
    fields: dict[str, Any]  # those of _KEYWORDS that the file has
    plain: _Plain | None
    dataset: Any = None  # pydicom's, unless the pixels are plain

    @property
    def shape(self) -> tuple[int, int, int]:
        fields = self.fields
        return int(fields.get("NumberOfFrames") or 1), int(fields["Rows"]), int(fields["Columns"])


class Headers:
    def __init__(self) -> None:
        self._layouts: dict[int, deque[_Layout]] = defaultdict(lambda: deque(maxlen=_LAYOUTS_TRIED))

    def read(self, path: Path) -> Header:
        size = path.stat().st_size
        for layout in self._layouts[size]:
            if header := layout.applied(path):
                return header
        _check_deflation(path)
        dataset = dcmread(path, defer_size=_DEFERRED, force=True)
        # Copied, since an element forgets its length once it is converted.
        elements: dict[Any, Any] = dict(dataset.items())
        fields = {word: dataset.get(word) for tag, word in _KEYWORDS.items() if tag in elements}
        header = Header(fields, None, dataset)
        if not (plain := _plain(header, elements.get(_PIXELS))):
            return header
        require_bytes(plain.first_byte + elements[_PIXELS].length, size)
        header = Header(fields, plain)
        self._layouts[size].appendleft(_Layout(path, header, dataset, elements))
        return header


def _plain(header: Header, pixels: Any) -> _Plain | None:
    """Anything unusual is left to pydicom's decoders."""
    dataset = header.dataset
    if pixels is None or not pixels.is_raw:
        return None
    bits, used = dataset.get("BitsAllocated"), dataset.get("BitsStored")
    kind = {0: "u", 1: "i"}.get(dataset.get("PixelRepresentation"))
    is_plain = (
        dataset.file_meta.get("TransferSyntaxUID") in _PLAIN_SYNTAXES
        and dataset.get("PhotometricInterpretation") in ("MONOCHROME1", "MONOCHROME2")
        and dataset.get("SamplesPerPixel") == 1
        and "ModalityLUTSequence" not in header.fields
        and kind
        and bits in (8, 16, 32)
        and used in range(1, bits + 1)
        and min(header.shape) > 0
        and pixels.length - math.prod(header.shape) * bits // 8 in (0, 1)  # lengths are even
    )
    if not is_plain:
        return None
    return _Plain(pixels.value_tell, np.dtype(f"<{kind}{bits // 8}"), bits - used)


class _Layout:
    """Where each value lies. Files with the same tags and lengths have theirs there too."""

    def __init__(self, path: Path, header: Header, dataset: Any, elements: dict[Any, Any]) -> None:
        self._path, self._header, self._elements = path, header, elements
        self._encoding = dataset.original_character_set
        self._instance = dataset.file_meta.get_item(_INSTANCE)

    @cached_property
    def _free(self) -> list[Any]:
        """The elements whose values may differ."""
        raw = [one for one in self._elements.values() if one.is_raw and 0 < one.length < _UNDEFINED]
        free = [
            one
            for one in raw
            if (tag := int(one.tag)) not in _PIXEL_FORMAT
            and tag != _CHARACTER_SET
            and one.value_tell < self._elements[_PIXELS].value_tell
        ]
        return [self._instance, *free] if self._instance and self._instance.is_raw else free

    @cached_property
    def _needed(self) -> list[tuple[str, slice, Any]]:
        return [
            (_KEYWORDS[one.tag], slice(one.value_tell, one.value_tell + one.length), one)
            for one in self._free
            if one.tag in _KEYWORDS
        ]

    @cached_property
    def _outline(self) -> Outline:
        elements = self._elements[_PIXELS], *self._free
        pixels, *others = ((one.value_tell, one.value_tell + one.length) for one in elements)
        return Outline(self._path, pixels, others)

    def applied(self, path: Path) -> Header | None:
        """The header of another file, or None if its layout differs."""
        own, other = self._outline.own, self._outline.match(path)
        if not (own and other):
            return None
        fields = self._header.fields.copy()
        for keyword, place, element in self._needed:
            if other[place] != own[place]:
                raw = element._replace(value=other[place])
                fields[keyword] = convert_raw_data_element(raw, encoding=self._encoding).value
        return Header(fields, self._header.plain)


def _check_deflation(path: Path) -> None:
    """pydicom would unpack a deflated file whole, whatever its size."""
    with path.open("rb") as stream:
        filereader.read_preamble(stream, force=True)
        meta = filereader.read_dataset(
            stream, False, True, stop_when=lambda tag, *_: tag.group != 2
        )
        if meta.get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian:
            for _ in inflated(path, stream, -zlib.MAX_WBITS):
                pass
