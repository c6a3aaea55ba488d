"""The headers of a series. pydicom parses one file of each layout, and the others are cut alike."""

import zlib
from collections import defaultdict, deque
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import dcmread, filereader
from pydicom.dataset import FileDataset
from pydicom.uid import DeflatedExplicitVRLittleEndian

from prewhiten.io.formats.outline import Outline
from prewhiten.io.limits import require_likely

__all__ = ["Headers"]

_DEFERRED = 1 << 14  # bytes; longer values are read only if their series is chosen
_LAYOUTS_TRIED = 6  # among files of one size
_PIXELS, _INSTANCE = 0x7FE00010, 0x00020003
_PIXEL_FORMAT = range(0x00280000, 0x00281000)  # it decides the types of other elements
_PLACE_AND_IMAGE = (0x0020, 0x0028)  # the groups that are read from every slice
_UNDEFINED = 0xFFFFFFFF  # as a length
_PIECE = 1 << 14


class Headers:
    def __init__(self) -> None:
        self._layouts: dict[int, deque[_Layout]] = defaultdict(lambda: deque(maxlen=_LAYOUTS_TRIED))

    def read(self, path: Path) -> Any:
        """As ``dcmread(path)``, but for the instance's UID in the meta information."""
        layouts = self._layouts[path.stat().st_size]
        for layout in layouts:
            if (header := layout.applied(path)) is not None:
                return header
        is_deflated = _checked_deflation(path)
        header = dcmread(path, defer_size=_DEFERRED, force=True)
        pixels: Any = header.get_item(_PIXELS, keep_deferred=True)
        if not is_deflated and pixels is not None and pixels.is_raw and pixels.length != _UNDEFINED:
            layouts.appendleft(_Layout(path, header))
        return header


class _Layout:
    """Where each value lies. Files with the same tags and lengths have theirs there too."""

    def __init__(self, path: Path, header: Any) -> None:
        self._path, self._header, self._elements = path, header, dict(header.items())
        self._pixels = self._elements[_PIXELS]

    @cached_property
    def _free(self) -> list[Any]:
        """The elements whose values may differ, in the order of the file."""
        raw = [one for one in self._elements.values() if one.is_raw and 0 < one.length < _UNDEFINED]
        free = [one for one in raw if int(one.tag) not in _PIXEL_FORMAT]
        return [one for one in free if one.value_tell < self._pixels.value_tell]

    @cached_property
    def _starts(self) -> Any:
        return np.array([one.value_tell for one in self._free])

    @cached_property
    def _outline(self) -> Outline:
        instance = self._header.file_meta.get_item(_INSTANCE)
        free = [*self._free, instance] if instance and instance.is_raw else self._free
        pixels, *others = ((e.value_tell, e.value_tell + e.length) for e in (self._pixels, *free))
        return Outline(self._path, pixels, others)

    @cached_property
    def _shared(self) -> dict[Any, Any]:
        """Converted once here, where each file would otherwise convert its own."""
        for tag in self._elements:
            if tag.group in _PLACE_AND_IMAGE:
                with suppress(Exception):  # it is raised again if the element is needed
                    self._header[tag]
        return dict(self._header.items()) | {self._pixels.tag: self._pixels._replace(value=None)}

    def applied(self, path: Path) -> Any:
        """The header of another file, or None if its layout differs."""
        if (around := self._outline.match(path)) is None:
            return None
        own, other = (np.frombuffer(one or b"", np.uint8) for one in (self._outline.own, around))
        owners = np.searchsorted(self._starts, np.flatnonzero(own != other), side="right") - 1
        elements = self._shared.copy()
        for element in (self._free[owner] for owner in {*owners.tolist()} - {-1}):
            start = element.value_tell
            elements[element.tag] = element._replace(value=around[start : start + element.length])
        like = self._header
        return FileDataset(path, elements, like.preamble, like.file_meta, *like.original_encoding)


def _checked_deflation(path: Path) -> bool:
    """Whether the file is deflated. pydicom would unpack it whole, whatever its size."""
    with path.open("rb") as stream:
        filereader.read_preamble(stream, force=True)
        meta = filereader.read_dataset(
            stream, False, True, stop_when=lambda tag, *_: tag.group != 2
        )
        if meta.get("TransferSyntaxUID") != DeflatedExplicitVRLittleEndian:
            return False
        unpacker, size = zlib.decompressobj(-zlib.MAX_WBITS), 0
        while piece := stream.read(_PIECE):
            size += len(unpacker.decompress(piece))
            require_likely(path, size, stream.tell())
    return True
