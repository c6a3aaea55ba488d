"""What a DICOM header says about each frame, and the order that follows from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from prewhiten.errors import InputError

__all__ = ["Frame", "frames_of", "in_order"]

_SAME_PLACE = 1e-3  # mm; positions are decimal text, which scanners round differently
_PARALLEL = 0.9999  # the least cosine between axes that count as the same: 0.8 degrees


@dataclass(frozen=True, eq=False)
class Frame:
    path: Path
    index: int  # within the file
    position: tuple[float, ...]  # of the first pixel, in mm; empty if it is not given
    orientation: tuple[float, ...]  # the direction of a row, then that of a column
    moment: tuple[float | str, ...]  # orders the frames at one position
    scale: float
    offset: float


def frames_of(path: Path, header: Mapping[str, Any], count: int) -> list[Frame]:
    return [_frame(path, header, index) for index in range(count)]


def _frame(path: Path, header: Mapping[str, Any], index: int) -> Frame:
    own = header.get("PerFrameFunctionalGroupsSequence")
    groups = [*([own[index]] if own else ()), *(header.get("SharedFunctionalGroupsSequence") or ())]

    def field(sequence: str, keyword: str, default: Any) -> Any:
        """An enhanced file nests what a classic one has at its top."""
        nested = [item for group in groups for item in group.get(sequence) or ()]
        for holder in (*nested, header):
            if (value := holder.get(keyword)) not in (None, ""):
                return value
        return default

    def timing(keyword: str, default: Any) -> Any:
        return field("FrameContentSequence", keyword, default)

    moment = (
        float(timing("TemporalPositionIndex", 0) or timing("TemporalPositionIdentifier", 0)),
        float(timing("AcquisitionNumber", 0)),
        str(timing("FrameAcquisitionDateTime", "") or timing("AcquisitionDateTime", "")),
        str(timing("AcquisitionDate", "")),
        str(timing("AcquisitionTime", "")),
        float(timing("InstanceNumber", 0)),
    )
    return Frame(
        path,
        index,
        tuple(map(float, field("PlanePositionSequence", "ImagePositionPatient", ()))),
        tuple(map(float, field("PlaneOrientationSequence", "ImageOrientationPatient", ()))),
        moment,
        float(field("PixelValueTransformationSequence", "RescaleSlope", 1)),
        float(field("PixelValueTransformationSequence", "RescaleIntercept", 0)),
    )


def in_order(frames: Sequence[Frame]) -> list[Frame]:
    """By increasing position along the normal, then by time. Ties keep the given order."""
    places = _places(frames) if any(frame.position for frame in frames) else [0] * len(frames)
    order = sorted(range(len(frames)), key=lambda n: (places[n], frames[n].moment))
    return [frames[n] for n in order]


def _places(frames: Sequence[Frame]) -> list[int]:
    """Each frame's rank along the normal. Frames at one position share a rank."""
    for frame in frames:
        if len(frame.position) != 3 or not np.isfinite(frame.position).all():
            raise InputError(
                f"{frame.path} has no valid ImagePositionPatient, so it has no place among the "
                "other slices; move it out of the folder."
            )
    axial = (1, 0, 0, 0, 1, 0)
    given = [frame.orientation if len(frame.orientation) == 6 else axial for frame in frames]
    axes = np.array(given, float).reshape(-1, 2, 3)
    lengths = np.linalg.norm(axes, axis=2)
    is_alike = ((axes * axes[0]).sum(axis=2) >= _PARALLEL * lengths * lengths[0]).all(axis=1)
    if not is_alike.all():
        raise InputError(
            f"{frames[int(is_alike.argmin())].path} and {frames[0].path} hold slices that are "
            "oriented differently; keep only the slices of one orientation in the folder."
        )
    heights = np.array([frame.position for frame in frames]) @ np.cross(*axes[0])
    rising = np.sort(heights)
    starts = rising[1:][np.diff(rising) > _SAME_PLACE]
    return [*map(int, np.searchsorted(starts, heights, side="right"))]
