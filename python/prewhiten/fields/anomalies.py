"""Search an image for a small target at every position, at a stated false-alarm rate."""

from collections.abc import Sequence

import numpy as np

from prewhiten.arrays import shape_text
from prewhiten.errors import InputError, one_of, real_number
from prewhiten.fields.alarms import Anomalies, merge_alarms
from prewhiten.fields.scoring import LEARNED_DETECTORS, Scored, Scorer
from prewhiten.fields.targets import make_target
from prewhiten.fields.threshold import Threshold, gaussian_threshold, tail_threshold
from prewhiten.io.raster import Raster, open_raster
from prewhiten.io.raster.fill import without_fill
from prewhiten.io.sources import Source

__all__ = ["find_anomalies"]

_POLARITIES = ("bright", "dark", "both")
_SENSOR_BLUR = 0.6  # pixels; no imager renders an edge sharply
_RATES = 1e-12, 0.1
_NARROWEST_GAP = 16  # pixels; a smaller patch of one value may be a saturated object


def find_anomalies(
    image: Source | Raster,
    target: Source = "point",
    *,
    polarity: str = "bright",
    false_alarm: float = 0.001,
    calibrate: Source | Raster | None = None,
    gaussian: bool = False,
    detector: str = "learned",
    neighbours: int | None = None,
    window: int | None = None,
    noise: float | None = None,
    spectrum: Sequence[float] | None = None,
    nodata: float | None = None,
) -> Anomalies:
    """Score every position of `image` for `target`, and list those above the threshold.

    Parameters
    ----------
    image
        Rows x columns, or bands x rows x columns: an array or a file.
    target
        "point", "square:side=4", "disc:radius=2", or an image of the target, from which any level
        background is subtracted. The learned detectors blur a named shape by a sigma of 0.6
        pixels, unless it has a ``blur=`` setting.
    polarity
        "bright", "dark" or "both".
    false_alarm
        The probability that a position without a target exceeds the threshold.
    calibrate
        A similar image without targets. By default, the threshold comes from a fit to the tail of
        the image's own scores, which targets do not move.
    gaussian
        Take the threshold of a Gaussian background, which real images exceed far too often.
    detector
        "learned": a filter learned from the image, over the local clutter. "learned-global": that
        filter alone. "doubly-stochastic": an autoregression estimated in a sliding window.
        "autoregressive": one with constant parameters.
    neighbours, noise
        For the last two: predict a point from 1 or 2 pixels in its row, not from all around it;
        the sigma of the white noise, which is otherwise estimated.
    window
        The side of the square in which local parameters are estimated.
    spectrum
        The target's contrast in each band. By default they are equal.
    nodata
        The value of missing pixels, if the file does not say. By default, a border or a wide patch
        of one outlying value is missing; NaN says that it is data.

    Examples
    --------
    >>> image = np.random.default_rng(0).normal(size=(200, 200))
    >>> image[60, 140] += 9
    >>> best = find_anomalies(image).anomalies[0]
    >>> best.row, best.column
    (60, 140)
    """
    _check_decision(polarity, false_alarm, calibrate, gaussian)
    raster = open_raster(image, nodata=nodata)
    blur = _SENSOR_BLUR if detector in LEARNED_DETECTORS else 0.0
    sought = make_target(target, raster.shape[0], spectrum, blur, may_hold_background=True)
    scorer = Scorer(detector, sought, polarity, neighbours, window, noise)
    clean = None if calibrate is None else open_raster(calibrate, "calibrate", nodata)
    if clean and clean.shape[0] != raster.shape[0]:
        raise InputError(
            f"{clean.name} is {shape_text(clean.shape)} and {raster.name} is "
            f"{shape_text(raster.shape)}; calibrate on an image with the same bands."
        )

    cautions = list(sought.notes)
    if nodata is None:
        # Whatever a flat patch this wide is, it is neither target nor background.
        widest = max(_NARROWEST_GAP, 2 * len(sought.pattern))
        raster, notes, _ = without_fill(raster, widest)
        cautions += notes
        if clean:
            clean, notes, _ = without_fill(clean, widest)
            cautions += notes

    threshold = _calibrated(clean, scorer, false_alarm) if clean else None
    scored = scorer.run(raster)
    cautions += scored.cautions
    if not (threshold or gaussian):
        threshold = tail_threshold(*scored.sample(polarity), false_alarm, scored.footprint)
        if threshold is None:
            cautions.append(
                f"{raster.name} has too little background to calibrate on, so the threshold is the "
                "Gaussian one, and false alarms may be far more common than asked. Calibrate on a "
                "larger image."
            )
    elif gaussian:
        cautions.append(
            "The threshold is the Gaussian one, which real images exceed many times too often."
        )
    elif clean and threshold and _disagrees(scored, polarity, threshold.value, false_alarm):
        cautions.append(
            f"The scores of {raster.name} suggest a false-alarm rate more than a factor of 2 from "
            f"that on {clean.name}. Unless it holds many faint targets, the backgrounds differ; "
            "calibrate on a closer match, or on nothing."
        )
    threshold = threshold or gaussian_threshold(false_alarm, 1 + (polarity == "both"))
    if threshold.extrapolated:
        cautions.append(
            f"The false-alarm rate {false_alarm:g} is extrapolated: {threshold.positions:,} "
            f"positions would hold only {false_alarm * threshold.positions:.2g} false alarms. "
            "Calibrate on a larger image to check it."
        )

    reach = scored.side // 2 + len(sought.pattern) // 2
    near = min(reach, max(scored.side // 2, sought.width + 1))
    found, alarms = merge_alarms(
        scored.score, threshold.value, polarity, near, reach, raster.georeferencing
    )
    positions = int(np.count_nonzero(scored.background))
    method = {
        "image": raster.name,
        "shape": list(raster.shape),
        "crs": str(raster.crs) if raster.crs else None,
        "target": sought.name,
        "detector": detector,
        "positions": positions,
        "threshold_source": threshold.source,
        "calibrated_on": clean.name if clean else None,
        "model": scored.model,
    }
    return Anomalies(
        score=scored.score,
        searched=scored.searched,
        threshold=threshold.value,
        false_alarm=float(false_alarm),
        polarity=polarity,
        anomalies=found,
        alarms=alarms,
        expected_false_alarms=float(false_alarm * positions),
        extrapolated=bool(threshold.extrapolated),
        cautions=cautions,
        method=method,
        image=raster,
    )


def _calibrated(clean: Raster, scorer: Scorer, false_alarm: float) -> Threshold:
    threshold = tail_threshold(*scorer.run(clean).sample(scorer.polarity), false_alarm, None)
    if threshold is None:
        raise InputError(
            f"{clean.name} has too little background to calibrate on; give a larger image, "
            f"ideally of {100 / false_alarm:,.0f} pixels or more that are not flat."
        )
    return threshold


def _disagrees(scored: Scored, polarity: str, threshold: float, false_alarm: float) -> bool:
    """Whether the image's own tail puts the rate at `threshold` beyond a factor of 2."""
    sample = scored.sample(polarity)
    low, high = (tail_threshold(*sample, false_alarm * k, scored.footprint) for k in (2, 0.5))
    return bool(low and high and not low.extrapolated and not low.value <= threshold <= high.value)


def _check_decision(polarity: str, false_alarm: object, calibrate: object, gaussian: bool) -> None:
    one_of("polarity", polarity, _POLARITIES)
    real_number(
        "The false-alarm rate", false_alarm, *_RATES, kind="a probability for each position"
    )
    if gaussian and calibrate is not None:
        raise InputError("The Gaussian threshold uses no calibration image; give only one of them.")
