"""The score that the background exceeds with a given probability.

Real backgrounds have far heavier tails than a Gaussian, so the tail is fitted. Above a level u,

    P(score > x) = P(score > u) exp(-H(x)),    H(x) = ((x / u)^k - 1) / (k theta),

which runs from a power law (k = 0) through an exponential (k = 1) to a Gaussian (k near 2).
"""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from prewhiten.arrays import Floats
from prewhiten.fields.sliding import Mask, box_maximum
from prewhiten.fields.surroundings import surrounding_levels

__all__ = ["Threshold", "gaussian_threshold", "tail_threshold"]

_FEWEST_POSITIONS = 400
_FEWEST_IN_TAIL = 1000
_FEWEST_SEEN = 20  # expected false alarms, below which a rate is extrapolated
_ENOUGH_TO_COUNT = 100  # expected false alarms that fix a quantile's rate to about 10%
_TAIL_WIDTH = 30  # the fitted tail holds this many times the false-alarm rate
# A score may be a target if it is this much rarer than the false alarms, and this far beyond them.
_OUTLYING, _CLEARANCE = 10, 1.5
_USUAL_RATE = 1e-3  # for rarer alarms too, since a small image's tail says little about those
_PROMINENCE = 3  # a target is at least this many times as high as its surroundings
_GLARE = 50  # beside a peak this many times as high, the surroundings are its own lobes
_SUSPECTS = 30  # peaks that are set aside before the first fit
_LOBE_RATIO = 5  # a peak this many times the cut disturbs twice the footprint
_ROUNDS = 12
_SHAPES = np.linspace(-0.475, 2.025, 51)[:, None]  # values of k, none of them 0
_SHAPE_PRIOR = 1.0, 0.5  # mean and sigma, which matter only in a small image
_CLUSTER = 3  # neighbouring scores that count as one observation
_ORDER_STATISTICS = 512


class Threshold(NamedTuple):
    value: float
    source: str  # "tail fit", "quantile" or "Gaussian"
    positions: int  # that it was taken from
    extrapolated: bool


class _Tail(NamedTuple):
    start: float
    probability: float  # of exceeding the start
    shape: float
    scale: float
    cut: float  # above which the fit saw nothing

    def level(self, probability: float) -> float:
        base = 1 + self.shape * self.scale * math.log(self.probability / probability)
        return float(self.start * max(base, 0.1) ** (1 / self.shape))


def gaussian_threshold(false_alarm: float, sides: int) -> Threshold:
    return Threshold(-NormalDist().inv_cdf(false_alarm / sides), "Gaussian", 0, False)


def tail_threshold(
    strength: NDArray[np.float32], usable: Mask, false_alarm: float, footprint: int | None
) -> Threshold | None:
    """Fit the tail of `strength` where `usable`. None means too few distinct scores.

    `footprint` is the side of the square of scores that one target disturbs, or None if the image
    has no targets. Outlying peaks are cut out with their footprints, and the fit knows that it
    sees nothing above the cut. So it needs no count of them, and targets do not move it.

    The rim of one large object follows no law, and may be outlying too. So counts bound the fit:
    not too few of all scores may exceed it, nor too many that are uncut or hardly prominent.
    """
    scores = strength[usable]
    if (count := len(scores)) < _FEWEST_POSITIONS:
        return None
    if footprint is None and false_alarm * count >= _ENOUGH_TO_COUNT:
        return Threshold(float(np.quantile(scores, 1 - false_alarm)), "quantile", count, False)
    share = max(_TAIL_WIDTH * false_alarm, _FEWEST_IN_TAIL / count)
    share = min(share, max(0.15, 3 * false_alarm))
    if footprint is None:
        tail = _fit(scores, share, math.inf)
    else:
        known = np.where(usable, strength, 0)
        lobes = box_maximum(np.abs(known), 2 * footprint + 1) / _LOBE_RATIO
        nearby = np.maximum(box_maximum(known, footprint), lobes)
        rate = min(share / _TAIL_WIDTH, max(false_alarm, _USUAL_RATE))
        tail = _fit_without_targets(scores, nearby[usable], share, rate, footprint)
    if tail is None:
        return None
    level, allowed = tail.level(false_alarm), false_alarm * count
    if allowed >= _FEWEST_SEEN:
        fewest = round(allowed - 2 * math.sqrt(allowed))
        level = min(level, float(np.partition(scores, -fewest - 1)[-fewest - 1]))
    if footprint is not None:
        above = known > level
        sure, is_cut = known[above], nearby[above] > tail.cut
        around = surrounding_levels(known, np.argwhere(above)[is_cut], footprint + 1)
        is_glare = _LOBE_RATIO * lobes[above][is_cut] > _GLARE * around
        sure[is_cut] = np.where(is_glare, 0, np.minimum(sure[is_cut], _PROMINENCE * around))
        level = float(np.sort(sure)[::-1][int(allowed) :].max(initial=level))
    return Threshold(level, "tail fit", count, allowed < _FEWEST_SEEN)


def _fit_without_targets(
    scores: NDArray[np.float32],
    nearby: NDArray[np.float32],
    share: float,
    rate: float,
    footprint: int,
) -> _Tail | None:
    """`nearby` is the highest score within a footprint. The cut rises until the fit agrees."""
    peaks = np.sort(scores[scores == nearby])[::-1]
    cut = float(peaks[min(_SUSPECTS, len(scores) // (3 * footprint**2), len(peaks) - 1)])
    tail = None
    for _ in range(_ROUNDS):
        if (refitted := _fit(scores[nearby <= cut], share, cut)) is None:
            break
        tail = refitted
        outlying = max(tail.level(rate / _OUTLYING), _CLEARANCE * tail.level(rate))
        if outlying < 1.01 * cut:
            break
        cut = outlying
    return tail


def _fit(scores: NDArray[np.float32], share: float, cut: float) -> _Tail | None:
    """Maximum likelihood for the highest `share` of scores, given that none can exceed `cut`."""
    if (count := int(share * len(scores))) < 20:
        return None
    highest = np.sort(np.partition(scores, -count - 1)[-count - 1 :]).astype(float)
    start = highest[0]
    if start <= 0 or highest[count // 2] <= start * (1 + 1e-4):
        return None
    edges = np.linspace(1, count + 1, min(count, _ORDER_STATISTICS) + 1).round().astype(int)
    ratios = np.add.reduceat(highest, edges[:-1]) / np.diff(edges) / start
    weights = np.diff(edges) / count

    mean_hazard = (_box_cox(ratios) @ weights)[:, None]  # shapes x 1, as are those below
    scales = mean_hazard * np.geomspace(1, 2, 140)  # a cut can only hide a longer tail
    seen = -np.expm1(-_box_cox(np.array([min(cut / start, 1e30)])) / scales)
    likelihood = _SHAPES * (np.log(ratios) @ weights) - mean_hazard / scales - np.log(scales * seen)
    prior = ((_SHAPES - _SHAPE_PRIOR[0]) / _SHAPE_PRIOR[1]) ** 2 / 2
    posterior = likelihood * count / _CLUSTER - prior
    best = np.unravel_index(posterior.argmax(), posterior.shape)
    probability = share / (share + (1 - share) * seen[best])
    return _Tail(start, float(probability), float(_SHAPES[best[0], 0]), float(scales[best]), cut)


def _box_cox(ratios: Floats) -> Floats:
    transformed: Floats = (ratios**_SHAPES - 1) / _SHAPES
    return transformed
