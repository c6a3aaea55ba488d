"""DICOM files and series, as stacks of their frames in physical units."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydicom import uid
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.processing import apply_color_lut, apply_modality_lut
from pydicom.pixels.utils import pixel_array

from prewhiten.arrays import shape_text
from prewhiten.errors import InputError
from prewhiten.io.formats.choice import source_text
from prewhiten.io.formats.dicom_frames import Frame, frames_of, in_order
from prewhiten.io.formats.dicom_headers import Headers
from prewhiten.io.formats.failures import reading
from prewhiten.io.formats.values import grey, scaled
from prewhiten.io.limits import require_memory, require_room
from prewhiten.io.stack import stack
from prewhiten.io.stored import Stored
from prewhiten.progress import track

__all__ = ["read", "read_series"]

_PIXEL_FIELDS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
_EVERY_SERIES = "all"


class _File(NamedTuple):
    path: Path
    header: Any
    series: str
    number: int
    description: str
    shape: tuple[int, int, int]


def read(path: Path, name: str, wanted: str | None) -> Stored:
    stored = read_series(path, [path], wanted)
    values = stored.array()
    return replace(stored, name=name, values=values[0] if len(values) == 1 else values, files=())


def read_series(source: Path, paths: Sequence[Path], wanted: str | None) -> Stored:
    """Stack the only series among `paths`, the wanted one, or all of them one after another."""
    headers = Headers()
    files = [file for path in track(paths, "Opening") if (file := _opened(path, headers))]
    if not files:
        raise InputError(
            f"{source} holds no DICOM images, only an index, reports or plans; "
            "give the folder that holds the slices."
        )
    chosen = _chosen(source, files, wanted)
    images: dict[Frame, Stored] = {}
    require_memory(source, sum(math.prod(file.shape) for series in chosen for file in series))
    order: list[Frame] = []
    for series in chosen:
        found = {frame: image for file in track(series, "Reading") for frame, image in _read(file)}
        _require_no_copies(series, found)
        order += in_order(list(found))
        images |= found
    names = [str(frame.path) for frame in order]
    name = f"{source}:{wanted}" if wanted else str(source)
    return stack(name, [images[f] for f in order], names if len(set(names)) == len(names) else ())


def _opened(path: Path, headers: Headers) -> _File | None:
    """The file's header, or None if it is not meant to hold an image."""
    with reading(path, "DICOM"):
        header = headers.read(path)
        if not any(field in header for field in _PIXEL_FIELDS):
            # A header that is cut short reads without error, and its slice must not go missing.
            kind = header.get("SOPClassUID") or header.file_meta.get("MediaStorageSOPClassUID")
            is_other = kind and "Image Storage" not in kind.name and "BitsAllocated" not in header
            if is_other and ("SOPInstanceUID" in header or "DirectoryRecordSequence" in header):
                return None
            raise EOFError("it has no pixel data")
        # Some scanners put a picture of where the slices lie among them.
        is_scout = "LOCALIZER" in (header.get("ImageType") or ())
        return _File(
            path,
            header,
            f"{header.get('SeriesInstanceUID') or 'unnamed'}{'-localizer' * is_scout}",
            int(header.get("SeriesNumber") or 0),
            " ".join(str(header.get("SeriesDescription") or "").split()),
            (int(header.get("NumberOfFrames") or 1), int(header.Rows), int(header.Columns)),
        )


def _chosen(source: Path, files: list[_File], wanted: str | None) -> list[list[_File]]:
    grouped: dict[str, list[_File]] = defaultdict(list)
    for file in sorted(files, key=lambda file: file.number):
        grouped[file.series].append(file)
    every = list(grouped.values())
    if wanted == _EVERY_SERIES or (wanted is None and len(every) == 1):
        return every

    def called(name: str | None) -> list[list[_File]]:
        return [series for series in every if name in _names(series[0])]

    if len(matches := called(wanted)) == 1:
        return matches
    names = [next(name for name in _names(s[0]) if len(called(name)) == 1) for s in every]
    listing = ", ".join(map(_series_text, names, every, strict=True))
    problem = f"has no single series {wanted!r}" if wanted else f"holds {len(every)} DICOM series"
    raise InputError(
        f"{source} {problem}. Pick one of {listing} by its name, as in "
        f"{source_text(source, names[0])}, or take them all with "
        f"{source_text(source, _EVERY_SERIES)}"
    )


def _names(file: _File) -> list[str]:
    """What a series may be called, the handiest first."""
    return [*filter(None, (str(file.number or ""), file.description, file.series))]


def _series_text(name: str, series: list[_File]) -> str:
    first = series[0]
    shape = shape_text((sum(file.shape[0] for file in series), *first.shape[1:]))
    described = first.description not in ("", name)
    return f"{name} ({f'{first.description}, ' * described}{shape})"


def _read(file: _File) -> list[tuple[Frame, Stored]]:
    name, header = str(file.path), file.header
    with reading(file.path, "DICOM"):
        values = _decoded(file)
        if header.get("PhotometricInterpretation") == "PALETTE COLOR":
            values = grey(name, apply_color_lut(values, header))
        elif header.SamplesPerPixel > 1:
            values = grey(name, values)
        images = values.reshape(file.shape)
        frames = frames_of(file.path, header, len(images))
        if header.get("ModalityLUTSequence"):  # it stands in place of a slope and an intercept
            images = apply_modality_lut(images, header)
            frames = [replace(frame, scale=1, offset=0) for frame in frames]
    return [(f, scaled(Stored.of(name, images[f.index]), f.scale, f.offset)) for f in frames]


def _decoded(file: _File) -> Any:
    header = file.header
    if not header.file_meta.get("TransferSyntaxUID"):  # old files have no meta information
        header.file_meta.TransferSyntaxUID = {
            (True, True): uid.ImplicitVRLittleEndian,
            (False, True): uid.ExplicitVRLittleEndian,
            (False, False): uid.ExplicitVRBigEndian,
        }[header.original_encoding]
    syntax = header.file_meta.TransferSyntaxUID
    require_room(file.path, file.shape, header.BitsAllocated // 8)
    try:
        values = pixel_array(header)
    except RuntimeError as error:
        if syntax not in uid.UncompressedTransferSyntaxes:
            _require_decoder(file.path, syntax, error)
        raise
    for field in _PIXEL_FIELDS:  # the header outlives this call, and need not keep a second copy
        header.pop(field, None)
    return values


def _require_decoder(path: Path, syntax: uid.UID, error: RuntimeError) -> None:
    if isinstance(error, NotImplementedError):
        raise InputError(
            f"{path} is encoded as '{syntax.name}', which pydicom cannot decode; "
            "export it uncompressed."
        ) from error
    if syntax != uid.RLELossless and "pylibjpeg" not in get_decoder(syntax).available_plugins:
        codec = "openjpeg" if syntax in uid.JPEG2000TransferSyntaxes else "libjpeg"
        raise InputError(
            f"{path} is compressed as '{syntax.name}', and no installed decoder can read it. "
            f"Install one with: pip install pylibjpeg pylibjpeg-{codec}"
        ) from error


def _require_no_copies(series: list[_File], images: dict[Frame, Stored]) -> None:
    """A second copy of a slice would count as a new case, and be trained and tested on."""
    instances = {file.path: file.header.get("SOPInstanceUID") for file in series}
    seen: dict[object, Frame] = {}
    for frame, image in images.items():
        instance = instances[frame.path]
        first = seen.setdefault((instance, frame.index, frame.position, frame.moment), frame)
        if instance and first is not frame and np.array_equal(images[first].array(), image.array()):
            raise InputError(f"{frame.path} is a copy of {first.path}; remove one of them.")
