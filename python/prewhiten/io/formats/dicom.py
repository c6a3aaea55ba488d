"""DICOM files and series, as stacks of their frames in physical units."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from prewhiten.arrays import shape_text
from prewhiten.errors import InputError
from prewhiten.io.formats.choice import source_text
from prewhiten.io.formats.dicom_frames import Frame, frames_of, in_order
from prewhiten.io.formats.dicom_headers import PIXEL_FIELDS, Header, Headers
from prewhiten.io.formats.dicom_pixels import images_of
from prewhiten.io.formats.failures import reading
from prewhiten.io.formats.values import scaled
from prewhiten.io.limits import require_memory
from prewhiten.io.stack import stack
from prewhiten.io.stored import Stored
from prewhiten.progress import track

__all__ = ["read", "read_series"]

_EVERY_SERIES = "all"
_MOST_FRAMES = 1_000_000  # each takes about a kilobyte, however few its pixels


class _File(NamedTuple):
    path: Path
    header: Header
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
    if sum(file.shape[0] for series in chosen for file in series) > _MOST_FRAMES:
        raise InputError(
            f"{source} claims more than {_MOST_FRAMES:,} frames. If it is not damaged, save the "
            "images as .npy or FITS."
        )
    if not all(file.header.plain for series in chosen for file in series):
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
        fields, dataset = header.fields, header.dataset
        if not (header.plain or any(field in dataset for field in PIXEL_FIELDS)):
            # A header that is cut short reads without error, and its slice must not go missing.
            kind = dataset.get("SOPClassUID") or dataset.file_meta.get("MediaStorageSOPClassUID")
            is_other = kind and "Image Storage" not in kind.name and "BitsAllocated" not in dataset
            if is_other and ("SOPInstanceUID" in dataset or "DirectoryRecordSequence" in dataset):
                return None
            raise EOFError("it has no pixel data")
        # Some scanners put a picture of where the slices lie among them.
        is_scout = "LOCALIZER" in (fields.get("ImageType") or ())
        return _File(
            path,
            header,
            f"{fields.get('SeriesInstanceUID') or 'unnamed'}{'-localizer' * is_scout}",
            int(fields.get("SeriesNumber") or 0),
            " ".join(str(fields.get("SeriesDescription") or "").split()),
            header.shape,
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
    with reading(file.path, "DICOM"):
        images = images_of(file.path, file.header, file.shape)
        frames = frames_of(file.path, file.header.fields, len(images))
    if file.header.fields.get("ModalityLUTSequence"):  # it stands for a slope and an intercept
        return [*zip(frames, images, strict=True)]
    return [(frame, scaled(images[frame.index], frame.scale, frame.offset)) for frame in frames]


def _require_no_copies(series: list[_File], images: dict[Frame, Stored]) -> None:
    """A second copy of a slice would count as a new case, and be trained and tested on."""
    instances = {file.path: file.header.fields.get("SOPInstanceUID") for file in series}
    seen: dict[object, Frame] = {}
    for frame, image in images.items():
        instance = instances[frame.path]
        first = seen.setdefault((instance, frame.index, frame.position, frame.moment), frame)
        if instance and first is not frame and np.array_equal(images[first].array(), image.array()):
            raise InputError(f"{frame.path} is a copy of {first.path}; remove one of them.")
