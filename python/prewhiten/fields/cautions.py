"""Signs that a search's results will mislead. Each check yields a sentence, or nothing."""

from collections.abc import Iterator, Sequence

import numpy as np

from prewhiten.arrays import Floats
from prewhiten.fields.alarms import Anomaly
from prewhiten.fields.targets import Target

__all__ = ["large_objects", "target_background", "untagged_fill"]

_SAMPLED_VALUES = 2**14
_FILL_SHARE = 1e-3  # of the pixels
_FILL_STEPS = 20  # of quantisation, between fill and data
_ABSURD = 1e6  # spreads from the data, at which rounding begins to spoil distant scores
_SMALLEST_LARGE_SIDE = 5


def untagged_fill(name: str, blocks: Sequence[Floats]) -> Iterator[str]:
    """The first band's lowest or highest value, if it stands apart and is common or absurd."""
    bands = [block[0] for block in blocks]
    stride = sum(band.size for band in bands) // _SAMPLED_VALUES | 1
    sample = np.concatenate([band.ravel()[::stride] for band in bands])
    sample = sample[~np.isnan(sample)]
    for extreme in min(map(np.nanmin, bands)), max(map(np.nanmax, bands)):
        rest = sample[sample != extreme]
        if len(levels := np.unique(rest)) < 3:
            continue
        gap, spread = np.abs(levels - extreme).min(), np.ptp(np.quantile(rest, [0.1, 0.9]))
        is_common = len(sample) - len(rest) > max(10, _FILL_SHARE * len(sample))
        is_apart = gap > max(spread / 4, _FILL_STEPS * np.median(np.diff(levels)))
        if is_apart and (is_common or gap > _ABSURD * spread > 0):
            yield (
                f"{name} holds the value {extreme:g}, far from all its others. If that marks "
                f"missing pixels, it causes false alarms; give {float(extreme)!r} as nodata."
            )


def target_background(target: Target) -> Iterator[str]:
    """A cut-out that keeps its background has a level rim, where a true pattern falls away."""
    pattern = target.pattern
    # An even side was padded with zeros, which are no part of the rim.
    given = pattern[pattern.any(axis=1)][:, pattern.any(axis=0)]
    if min(given.shape) < 5:
        return
    rim = np.ones(given.shape, bool)
    rim[2:-2, 2:-2] = False
    low, level, high = np.quantile(given[rim], [0.1, 0.5, 0.9])
    contrast = np.abs(given - level).max()
    if high - low < abs(level) / 2 and 0 < contrast < 20 * abs(level) and high - low < contrast / 2:
        yield (
            f"The rim of {target.name} is about {level:.3g}, not 0, so its whole rectangle was "
            "searched for. If that is background, subtract it: give only what the target adds."
        )


def large_objects(found: Sequence[Anomaly], target: Target, expected: float) -> Iterator[str]:
    """The tail fit cuts out a coast or a rim as if it were targets, so the rate excludes it."""
    area = max(_SMALLEST_LARGE_SIDE, len(target.pattern)) ** 2
    large = sum(one.pixels for one in found if one.pixels > area)
    if large > max(expected, 4 * area):
        yield (
            f"{large:,} alarms lie in objects larger than the target, such as edges or lines, and "
            "the false-alarm rate may not allow for them. Mark those areas as nodata, or "
            "calibrate on an image that has them too."
        )
