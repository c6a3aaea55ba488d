"""What a search for anomalies found: positions above the threshold, merged into objects."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from prewhiten.fields.sliding import Mask
from prewhiten.io.raster import Georeferencing, Raster

__all__ = ["Anomalies", "Anomaly", "Scores", "merge_alarms", "strength_of"]

Scores = NDArray[np.float32]

_NEAR_LOBE_RATIO, _FAR_LOBE_RATIO = 3, 6
_STRIP_PIXELS = 2**22
_STRIP_OVERLAP = 128  # rows; a longer object that crosses a strip's edge may be listed in parts


@dataclass(frozen=True, slots=True)
class Anomaly:
    """Touching positions above the threshold, placed at the strongest of them.

    Attributes
    ----------
    x, y
        The map coordinates of that pixel's centre, or None without georeferencing.
    pixels
        How many positions were merged.
    """

    row: int
    column: int
    x: float | None
    y: float | None
    score: float
    polarity: str
    pixels: int


@dataclass(frozen=True, eq=False, repr=False)
class Anomalies:
    """A score for each pixel, the threshold, and the objects above it.

    Attributes
    ----------
    score
        On the image's grid. Higher is more like the target, be it bright or dark; with both
        polarities, dark is negative. It is NaN at nodata, and 0 where `searched` is false.
    searched
        False where the filter would reach nodata or pass the image's edge.
    anomalies
        Strongest first.
    alarms
        The number of positions above the threshold.
    extrapolated
        Whether too few scores were seen to check the false-alarm rate.
    cautions
        Sentences that a reader of the results should see.
    method
        What was read, the settings, and what was estimated.
    """

    score: Scores
    searched: Mask
    threshold: float
    false_alarm: float
    polarity: str
    anomalies: list[Anomaly]
    alarms: int
    expected_false_alarms: float
    extrapolated: bool
    cautions: list[str]
    method: dict[str, Any]
    image: Raster

    def to_dict(self) -> dict[str, Any]:
        """All but the maps, as strict JSON values."""
        named = ("threshold", "false_alarm", "polarity", "alarms", "expected_false_alarms")
        return {
            **{name: getattr(self, name) for name in (*named, "extrapolated", "cautions")},
            **self.method,
            "anomalies": [asdict(one) for one in self.anomalies],
        }

    def __repr__(self) -> str:
        return f"<Anomalies: {len(self.anomalies)} above the threshold {self.threshold:.2f}>"


def strength_of(score: Scores, polarity: str) -> Scores:
    """What the threshold applies to."""
    return np.abs(score) if polarity == "both" else score


def merge_alarms(
    score: Scores,
    threshold: float,
    polarity: str,
    near: int,
    reach: int,
    place: Georeferencing | None,
) -> tuple[list[Anomaly], int]:
    """The objects, strongest first, and the number of positions in them.

    An alarm is a side lobe of the filter, and is not listed, if within `near` there is a far
    stronger score, or a stronger alarm of the other sign. Lobes are weaker from there to `reach`,
    so that only a score stronger still can explain one.
    """
    found, alarms = [], 0
    step = max(4 * _STRIP_OVERLAP, _STRIP_PIXELS // score.shape[1])
    for top in range(0, len(score), step):
        first = max(0, top - _STRIP_OVERLAP)
        strip = score[first : top + step + _STRIP_OVERLAP]
        above = strength_of(strip, polarity) > threshold
        alarms += int(np.count_nonzero(above[top - first :][:step]))
        for row, column, pixels in _peaks(strip, above):
            value = float(strip[row, column])
            close, around = (
                strip[max(0, row - n) : row + n + 1, max(0, column - n) : column + n + 1] / value
                for n in (near, reach)
            )
            is_lobe = (np.abs(close) > _NEAR_LOBE_RATIO).any()
            is_lobe |= (np.abs(around) > _FAR_LOBE_RATIO).any()
            is_lobe |= polarity == "both" and (close < -1).any()
            if top <= first + row < top + step and not is_lobe:
                x, y = place.coordinates(first + row, column) if place else (None, None)
                kind = "dark" if polarity == "dark" or value < 0 else "bright"
                found.append(Anomaly(first + row, column, x, y, value, kind, pixels))
    return sorted(found, key=lambda one: -abs(one.score)), alarms


def _peaks(score: Scores, above: Mask) -> list[list[int]]:
    """The row and column of each connected part's strongest position, and the part's size."""
    labels = ndimage.label(above, np.ones((3, 3)))[0]
    places = np.argwhere(above)[np.argsort(-np.abs(score[above]), kind="stable")]
    _, strongest, sizes = np.unique(labels[tuple(places.T)], return_index=True, return_counts=True)
    peaks: list[list[int]] = np.column_stack([places[strongest], sizes]).tolist()
    return peaks
