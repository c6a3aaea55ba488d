"""A detector's score at every position of an image, tile by tile."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from prewhiten.arrays import shape_text
from prewhiten.errors import InputError, one_of, real_number
from prewhiten.fields.alarms import Scores, strength_of
from prewhiten.fields.autoregressive import Autoregressive
from prewhiten.fields.estimation import checked_window
from prewhiten.fields.learned import Learned, most_channels
from prewhiten.fields.sampling import haloed_tiles, sample_blocks
from prewhiten.fields.sliding import Mask, everywhere_within, textured
from prewhiten.fields.spectral import fit_channels
from prewhiten.fields.targets import Target
from prewhiten.fields.threshold import gaussian_threshold, tail_threshold
from prewhiten.io.raster import Raster, block_cache
from prewhiten.parallel.memory import available_memory, size_text
from prewhiten.parallel.threads import single_threaded_blas

__all__ = ["DETECTORS", "LEARNED_DETECTORS", "Scored", "Scorer"]

LEARNED_DETECTORS = ("learned", "learned-global")
_AUTOREGRESSIONS = ("doubly-stochastic", "autoregressive")
DETECTORS = (*LEARNED_DETECTORS, *_AUTOREGRESSIONS)
_WINDOW = 21
_MOST_BANDS = 1024
_BYTES_A_PIXEL = 6  # the score and two masks
_CACHE = 2**27
_CALIBRATED_PIXELS = 2**23
_CALIBRATED_ROWS = 128  # in a run, when a large image is sampled
_OFTEN = 0.01
_MEDIAN_SIZE = NormalDist().inv_cdf(0.75)  # of a standard normal variable


class Scored(NamedTuple):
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
class Scorer:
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
            ("neighbours", _AUTOREGRESSIONS),
            ("noise", _AUTOREGRESSIONS),
            ("window", ("learned", "doubly-stochastic")),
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
    def run(self, raster: Raster) -> Scored:
        self._require_workable(raster)
        with block_cache(_CACHE, [raster]):
            scored = self._score(raster)
        if not scored.searched.any():
            raise InputError(
                f"{raster.name} has no {scored.side} x {scored.side} square free of nodata, which "
                "the filter needs; fill the gaps, or check the nodata value."
            )
        if self.detector in LEARNED_DETECTORS:  # which have no scale of their own
            np.divide(scored.score, _sigma(scored), out=scored.score)
        return scored

    def _score(self, raster: Raster) -> Scored:
        blocks, pattern = sample_blocks(raster), self.target.pattern
        if not blocks:
            remedy = "give an image with valid pixels"
            if raster.shape[0] > 1:
                remedy = "a pixel needs data in every band, so leave out any empty band"
            raise InputError(f"{raster.name} holds only nodata; {remedy}.")
        is_learned = self.detector in LEARNED_DETECTORS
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

        cautions = [
            f"Band {band} of {raster.name} (counted from 0) is constant, and was left out."
            for band in channels.constant_bands
        ]
        if (share := np.count_nonzero(searched) / valid_count) < 0.75:
            cautions.append(
                f"Only {share:.0%} of the valid pixels were searched; the rest lie within "
                f"{model.side // 2} pixels of nodata or of the edge."
            )
        return Scored(score, searched, background, model.side, model.describe(), cautions)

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


def _sigma(scored: Scored) -> float:
    """That of a Gaussian which is as often large. Unlike a median's, it carries between scenes."""
    sizes, background = scored.sample("both")
    large = tail_threshold(sizes, background, _OFTEN, scored.footprint)
    if large:
        return large.value / gaussian_threshold(_OFTEN, 2).value
    if not sizes.any():
        return 1.0
    return max(float(np.median(sizes[background])) / _MEDIAN_SIZE, 1e-6 * float(sizes.max()))
