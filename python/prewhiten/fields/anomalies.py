"""Search an image for a small target at every position, at a stated false-alarm rate."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from prewhiten.arrays import shape_text
from prewhiten.errors import InputError, one_of, real_number
from prewhiten.fields.alarms import Anomalies, Scores, merge_alarms, strength_of
from prewhiten.fields.autoregressive import Autoregressive
from prewhiten.fields.cautions import large_objects, target_background, untagged_fill
from prewhiten.fields.estimation import checked_window
from prewhiten.fields.learned import Learned, most_channels
from prewhiten.fields.sampling import haloed_tiles, sample_blocks
from prewhiten.fields.sliding import Mask, everywhere_within, textured
from prewhiten.fields.spectral import fit_channels
from prewhiten.fields.targets import Target, make_target
from prewhiten.fields.threshold import Threshold, gaussian_threshold, tail_threshold
from prewhiten.io.raster import Raster, block_cache, open_raster
from prewhiten.io.sources import Source
from prewhiten.parallel.memory import available_memory, size_text
from prewhiten.parallel.threads import single_threaded_blas

__all__ = ["DETECTORS", "find_anomalies"]

DETECTORS = ("learned", "learned-global", "doubly-stochastic", "autoregressive")
_POLARITIES = ("bright", "dark", "both")
_SENSOR_BLUR = 0.6  # pixels; no imager renders an edge sharply
_WINDOW = 21
_RATES = 1e-12, 0.1
_MOST_BANDS = 1024
_BYTES_A_PIXEL = 6  # the score and two masks
_CACHE = 2**27
_CALIBRATED_PIXELS = 2**23
_CALIBRATED_ROWS = 128  # in a run, when a large image is sampled
_OFTEN = 0.01
_MEDIAN_SIZE = NormalDist().inv_cdf(0.75)  # of a standard normal variable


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
        "point", "square:side=4", "disc:radius=2", or an image of what a target adds. The learned
        detectors blur a named shape by a sigma of 0.6 pixels, unless it has a ``blur=`` setting.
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
        The value of missing pixels, if the file does not say.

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
    blur = _SENSOR_BLUR if detector in DETECTORS[:2] else 0.0
    sought = make_target(target, raster.shape[0], spectrum, blur)
    search = _Search(detector, sought, polarity, neighbours, window, noise)
    clean = None if calibrate is None else open_raster(calibrate, "calibrate", nodata)
    if clean and clean.shape[0] != raster.shape[0]:
        raise InputError(
            f"{clean.name} is {shape_text(clean.shape)} and {raster.name} is "
            f"{shape_text(raster.shape)}; calibrate on an image with the same bands."
        )

    threshold = _calibrated(clean, search, false_alarm) if clean else None
    scored = search.run(raster)
    cautions = [*scored.cautions, *target_background(sought)]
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
    cautions += large_objects(found, sought, false_alarm * positions)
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


class _Scored(NamedTuple):
    score: Scores
    searched: Mask
    background: Mask  # searched, and not flat: where a false alarm can happen
    side: int  # of the filter
    model: dict[str, Any]
    cautions: list[str]

    @property
    def footprint(self) -> int:
        """The side of the square in which a target raises the scores much."""
        return max(3, self.side - 2)

    def sample(self, polarity: str) -> tuple[Scores, Mask]:
        """Strength and background: all, or evenly spaced runs of a large image's rows."""
        stride = math.ceil(np.count_nonzero(self.background) / _CALIBRATED_PIXELS) or 1
        rows = np.flatnonzero(self.background.any(axis=1))
        rows = rows[np.arange(len(rows)) // _CALIBRATED_ROWS % stride == 0]
        return strength_of(self.score[rows], polarity), self.background[rows]


@dataclass(frozen=True)
class _Search:
    """All that decides an image's scores."""

    detector: str
    target: Target
    polarity: str
    neighbours: int | None
    window: int | None
    noise: float | None

    def __post_init__(self) -> None:
        one_of("detector", self.detector, DETECTORS)
        for name, takers in (
            ("neighbours", DETECTORS[2:]),
            ("noise", DETECTORS[2:]),
            ("window", DETECTORS[::2]),
        ):
            if getattr(self, name) is not None and self.detector not in takers:
                raise InputError(
                    f"The detector {self.detector} takes no {name}; leave that out, or choose "
                    f"the detector {' or '.join(takers)}."
                )
        if self.neighbours not in (None, 1, 2):
            raise InputError(f"neighbours is {self.neighbours!r}; give 1 or 2.")
        if self.neighbours and self.target.pattern.size > 1:
            raise InputError(
                f"neighbours is for a single pixel, and {self.target.name} is larger; leave it out."
            )
        if self.window is not None:
            checked_window(self.window)
        if self.noise is not None:
            real_number("noise", self.noise, 0)

    @single_threaded_blas()
    def run(self, raster: Raster) -> _Scored:
        self._require_workable(raster)
        with block_cache(_CACHE, [raster]):
            scored = self._score(raster)
        if not scored.searched.any():
            raise InputError(
                f"{raster.name} has no {scored.side} x {scored.side} square free of nodata, which "
                "the filter needs; fill the gaps, or check the nodata value."
            )
        if self.detector in DETECTORS[:2]:  # which have no scale of their own
            np.divide(scored.score, _sigma(scored), out=scored.score)
        return scored

    def _score(self, raster: Raster) -> _Scored:
        blocks, pattern = sample_blocks(raster), self.target.pattern
        if not blocks:
            remedy = "give an image with valid pixels"
            if raster.shape[0] > 1:
                remedy = "a pixel needs data in every band, so leave out any empty band"
            raise InputError(f"{raster.name} holds only nodata; {remedy}.")
        cautions = list(untagged_fill(raster.name, blocks))
        is_learned = self.detector in DETECTORS[:2]
        most = most_channels(pattern) if is_learned else 1
        channels = fit_channels(raster.name, blocks, self.target.spectrum, most)
        blocks = [channels.of(block) for block in blocks]
        model: Learned | Autoregressive
        if is_learned:
            is_local = self.detector == "learned"
            model = Learned.fit(
                blocks, channels, pattern, window=self.window, local_variance=is_local
            )
        else:
            window = (self.window or _WINDOW) if self.detector == "doubly-stochastic" else None
            model = Autoregressive.fit(
                blocks,
                channels,
                pattern,
                neighbours=self.neighbours,
                window=window,
                noise=self.noise,
            )
        del blocks

        score = np.full(raster.shape[1:], np.nan, np.float32)
        searched, background = np.zeros((2, *score.shape), bool)
        sign, valid_count = -1 if self.polarity == "dark" else 1, 0
        for place, values, inner in haloed_tiles(raster, model.halo + 1):
            valid = ~np.isnan(values[0])
            if not valid[inner].any():
                continue
            valid_count += int(np.count_nonzero(valid[inner]))
            searched[place] = everywhere_within(valid, model.side)[inner]
            background[place] = searched[place] & textured(values, model.side)[inner]
            scores = sign * model.score(channels.of(values))[inner]
            score[place] = np.where(background[place], scores, np.where(valid[inner], 0, np.nan))

        cautions += [
            f"Band {band} of {raster.name} (counted from 0) is constant, and was left out."
            for band in channels.constant_bands
        ]
        if (share := np.count_nonzero(searched) / valid_count) < 0.75:
            cautions.append(
                f"Only {share:.0%} of the valid pixels were searched; the rest lie within "
                f"{model.side // 2} pixels of nodata or of the edge."
            )
        return _Scored(score, searched, background, model.side, model.describe(), cautions)

    def _require_workable(self, raster: Raster) -> None:
        bands, rows, columns = raster.shape
        least = len(self.target.pattern) + 6
        if min(rows, columns) < least or bands > _MOST_BANDS:
            remedy = "put the bands on the first axis" if bands > columns else "give a larger image"
            raise InputError(
                f"{raster.name} is {shape_text(raster.shape)} (bands x rows x columns). A search "
                f"for {self.target.name} takes at least {least} x {least} pixels and at most "
                f"{_MOST_BANDS} bands; {remedy}."
            )
        if (needed := _BYTES_A_PIXEL * rows * columns) > (free := available_memory()):
            raise InputError(
                f"{raster.name} is {rows} x {columns}, and its scores need {size_text(needed)} of "
                f"memory where {size_text(free)} is free; search it in parts."
            )


def _sigma(scored: _Scored) -> float:
    """That of a Gaussian which is as often large. Unlike a median's, it carries between scenes."""
    sizes, background = scored.sample("both")
    large = tail_threshold(sizes, background, _OFTEN, scored.footprint)
    if large:
        return large.value / gaussian_threshold(_OFTEN, 2).value
    if not sizes.any():
        return 1.0
    return max(float(np.median(sizes[background])) / _MEDIAN_SIZE, 1e-6 * float(sizes.max()))


def _calibrated(clean: Raster, search: _Search, false_alarm: float) -> Threshold:
    threshold = tail_threshold(*search.run(clean).sample(search.polarity), false_alarm, None)
    if threshold is None:
        raise InputError(
            f"{clean.name} has too little background to calibrate on; give a larger image, "
            f"ideally of {100 / false_alarm:,.0f} pixels or more that are not flat."
        )
    return threshold


def _disagrees(scored: _Scored, polarity: str, threshold: float, false_alarm: float) -> bool:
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
