"""Finding the blur and the sampling phase, by comparing H z with the coarse bands."""

import math
from dataclasses import replace
from functools import cache

import numpy as np
from scipy import ndimage, optimize

from prewhiten.arrays import Floats
from prewhiten.fields.fusion.blur import Blur, GivenBlur, SensorBlur, gaussian_width
from prewhiten.fields.fusion.samples import Samples

__all__ = ["is_unrelated", "register"]

Offset = tuple[float, float]

# Widths are in coarse pixels.
_USUAL = SensorBlur(gaussian_width(0.3))  # typical of satellites
_WIDTHS = np.array([0.15, gaussian_width(0.02)])
_WIDTHS_ON_ONE_GRID = np.geomspace(0.2, 6, 8)
_PRECISION = 0.003
_UNRELATED = 0.9  # with more than this share unexplained, the images say nothing of the blur
_CLEARLY_BETTER = 0.97


def register(samples: Samples, blur: Blur | None, find_offset: bool) -> tuple[Blur, Offset]:
    """Estimate the blur unless it is given, and if asked choose among the usual offsets."""
    start = samples.sampling.offset
    offsets = _usual_offsets(samples, blur) if find_offset else []
    if blur and not offsets:
        return blur, start
    match = _Match(samples)
    offset = min([start, *offsets], key=lambda trial: match.unexplained(blur or _USUAL, trial))
    found = blur or match.best_blur(offset)
    if match.unexplained(found, offset) > _CLEARLY_BETTER * match.unexplained(found, start):
        found, offset = blur or match.best_blur(start), start
    if match.unexplained(found, offset) > _UNRELATED - match.chance:
        return blur or _USUAL, start
    return (found if blur else match.tempered(found, offset)), offset


def is_unrelated(samples: Samples, blur: Blur, offset: Offset) -> bool:
    """Whether the bands explain next to nothing of the detail of H z."""
    return _Match(samples).unexplained(blur, offset) > _UNRELATED


def _usual_offsets(samples: Samples, blur: Blur | None) -> list[Offset]:
    """Programs keep the first, middle or last pixel of a block, or centre on it, on both axes."""
    down, across = samples.sampling.ratio
    sides = blur.kernel.shape if isinstance(blur, GivenBlur) else (1, 1)
    # Nor do they agree on the centre of a filter of even size.
    slack = 0.5 * (1 - np.remainder(sides, 2))
    places = {(0, 0), ((down - 1) / 2, (across - 1) / 2), (down // 2, across // 2)}
    places |= {((down - 1) // 2, (across - 1) // 2), (down - 1, across - 1)}
    shifted = {
        (float(row + sign * slack[0]), float(column + sign * slack[1]))
        for row, column in places
        for sign in (-1, 0, 1)
    }
    return sorted(shifted - {samples.sampling.offset})


class _Match:
    """Regresses the detail of H z on that of the bands."""

    def __init__(self, samples: Samples) -> None:
        self._samples = samples
        self._is_one_grid = samples.sampling.ratio == (1, 1)
        # On one grid, the finest detail of the blurred image is all noise.
        self._smoothing = 2.0 if self._is_one_grid else 0.0
        bands = self._detail(samples.coarse)
        self._spreads = np.maximum(bands.std(axis=1), np.finfo(float).tiny)
        self._bands = bands / self._spreads[:, None]
        self._inverse = np.linalg.pinv(self._bands @ self._bands.T, 1e-10, hermitian=True)
        self.chance = 3 * len(bands) / bands.shape[1]  # the share that luck may explain
        self.unexplained = cache(self._unexplained)

    def _detail(self, images: Floats, smoothing: float | None = None) -> Floats:
        """Each usable pixel less the mean of its neighbours, after a Gaussian smoothing."""
        around = sum(np.roll(images, step, axis) for step in (1, -1) for axis in (-2, -1))
        width = self._smoothing if smoothing is None else smoothing
        smooth = ndimage.gaussian_filter(images - around / 4, width, axes=(-2, -1))
        return np.asarray(smooth[..., self._samples.usable])

    def _unexplained(self, blur: Blur, offset: Offset) -> float:
        seen = self._detail(self._samples.degraded(blur, offset))
        shared, total = self._bands @ seen, seen @ seen
        return float(1 - shared @ self._inverse @ shared / total) if total else 1.0

    def best_blur(self, offset: Offset) -> SensorBlur:
        def cost(blur: SensorBlur) -> float:
            return self.unexplained(blur, offset)

        def narrowed(aperture: int, least: float, most: float) -> SensorBlur:
            fit = optimize.minimize_scalar(
                lambda width: cost(SensorBlur(width, aperture)),
                bounds=(least, most),
                options={"xatol": _PRECISION},
            )
            return SensorBlur(float(fit.x), aperture)

        if self._is_one_grid:
            widths = _WIDTHS_ON_ONE_GRID
            nearest = int(np.argmin([cost(SensorBlur(width)) for width in widths]))
            gaussian = narrowed(0, *widths[np.clip([nearest - 1, nearest + 1], 0, len(widths) - 1)])
            side = 2 * round((math.sqrt(12 * gaussian.width**2 + 1) - 1) / 2) + 1  # as wide a mean
            return min(gaussian, SensorBlur(0, side), key=cost)
        gaussian = narrowed(0, *_WIDTHS)
        return min(gaussian, SensorBlur(0, 1), narrowed(1, 0, gaussian.width), key=cost)

    def tempered(self, blur: Blur, offset: Offset) -> Blur:
        """Trust the regression's width less, the more it leaves unexplained.

        Where the images disagree in detail, as over displaced clouds, it prefers a blur that hides
        the detail, and undoing that rings. So move towards a narrower one, then to a usual one.
        """
        if not isinstance(blur, SensorBlur) or blur.width == 0:
            return blur
        doubt = self.unexplained(blur, offset)
        width = blur.width + min(doubt, 0.5) * (self._as_sharp_width(blur, offset) - blur.width)
        if not self._is_one_grid:
            usual = math.sqrt(_USUAL.width**2 - blur.aperture**2 / 12)
            width += min(4 * doubt, 0.7) * (usual - width)
        return replace(blur, width=width)

    def _as_sharp_width(self, blur: SensorBlur, offset: Offset) -> float:
        """Down to half the blur's: where H z is as sharp as the mix of bands that explains it."""

        def sharpness(image: Floats) -> float:
            return float(
                self._detail(image).std() / self._detail(image, 2 * self._smoothing + 1).std()
            )

        def excess(width: float) -> float:
            return sharpness(self._samples.degraded(replace(blur, width=width), offset)) - wanted

        seen = self._detail(self._samples.degraded(blur, offset))
        mix = self._inverse @ self._bands @ seen / self._spreads
        wanted = sharpness(np.tensordot(mix, self._samples.coarse, 1))
        if excess(blur.width) >= 0:
            return blur.width
        if excess(blur.width / 2) <= 0:
            return blur.width / 2
        return float(optimize.brentq(excess, blur.width / 2, blur.width, xtol=_PRECISION))
