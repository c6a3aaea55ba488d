"""The doubly stochastic model's parameters, estimated in a sliding window.

After Vasiliev and Andriyanov, "Synthesis and analysis of doubly stochastic models of images",
CEUR Workshop Proceedings 2005, paper 17.
"""

from dataclasses import dataclass

import numpy as np

from prewhiten.arrays import Floats, shape_text
from prewhiten.errors import InputError, one_of, real_number, whole_number
from prewhiten.fields.sliding import box_sum
from prewhiten.io.raster import Raster, open_raster
from prewhiten.io.raster.fill import without_fill
from prewhiten.io.sources import Source
from prewhiten.parallel.memory import available_memory, size_text

__all__ = [
    "LARGEST_CORRELATION",
    "FieldMaps",
    "checked_window",
    "estimate_field",
    "first_order_correlation",
    "noise_share",
    "window_moments",
]

LARGEST_CORRELATION = 0.99
_LARGEST_NOISE_SHARE = 0.95
_MODELS = ("first-order", "double-root")
_BYTES_A_PIXEL = 112


@dataclass(frozen=True, eq=False)
class FieldMaps:
    """A field's parameters at each pixel. All are NaN where the image has no data.

    Attributes
    ----------
    mean, variance
        Of the image, noise included.
    horizontal, vertical
        The model's correlation parameter along a row, and along a column.
    """

    mean: Floats
    variance: Floats
    horizontal: Floats
    vertical: Floats

    def summary(self) -> dict[str, dict[str, float]]:
        """Each correlation map's own mean and variance: the hidden layer's parameters."""
        return {
            name: {"mean": float(np.nanmean(values)), "variance": float(np.nanvar(values))}
            for name, values in (("horizontal", self.horizontal), ("vertical", self.vertical))
        }


def estimate_field(
    image: Source | Raster, *, window: int = 21, model: str = "first-order", noise: float = 0.0
) -> FieldMaps:
    """Estimate mean, variance and correlations in a `window` x `window` square about each pixel.

    `model` is "first-order" or "double-root". `noise` is the sigma of any white noise in the
    image, which would otherwise lower the correlations. The cost does not depend on `window`.
    """
    window, noise = checked_window(window), real_number("noise", noise, 0)
    one_of("model", model, _MODELS)
    raster = open_raster(image)
    values, data = _one_band(raster), _one_band(without_fill(raster).raster)
    mean, variance, *lag_one = window_moments(data, window)
    is_fill = np.isnan(data)  # untagged fill stays a flat area, and tells nothing of its neighbours
    mean[is_fill] = values[is_fill]
    for one in (variance, *lag_one):
        one[is_fill] = 0
    share = noise_share(noise**2, variance)
    if model == "first-order":
        horizontal, vertical = (first_order_correlation(c, share) for c in lag_one)
    else:
        horizontal, vertical = (_double_root(c / (1 - share)) for c in lag_one)
    missing = np.isnan(values)
    for one in (mean, variance, horizontal, vertical):
        one[missing] = np.nan
    return FieldMaps(mean, variance, horizontal, vertical)


def checked_window(window: object) -> int:
    side = whole_number("window", window, 3, 1001)
    if side % 2 == 0:
        raise InputError(f"window is {side}; give an odd number, so that it has a middle pixel.")
    return side


def window_moments(image: Floats, window: int) -> tuple[Floats, Floats, Floats, Floats]:
    """Mean, variance, and lag-one correlation along rows and along columns. NaN is left out.

    The correlation is 1 - mean(difference²) / 2 variance, which a window biases less than it does
    the mean product. Where the window is flat, variance and correlation are 0.
    """
    valid = ~np.isnan(image)
    level = float(image[valid].mean()) if valid.any() else 0.0  # keeps E z² - (E z)² accurate
    centred = np.where(valid, image - level, 0)
    count = np.maximum(box_sum(valid, window), 1)
    mean, power = box_sum(centred, window) / count, box_sum(centred**2, window) / count
    variance = (power - mean**2) * (count / np.maximum(count - 1, 1))
    varies = variance > 1e-13 * power.max()  # a running sum keeps the rounding of its largest term
    variance[~varies] = 0
    lag_one = []
    for axis, size in ((1, (window, window - 1)), (0, (window - 1, window))):
        steps = np.diff(image, axis=axis, prepend=np.nan) ** 2
        paired = ~np.isnan(steps)
        # Step k joins pixels k - 1 and k, so the pairs inside the window start one step later.
        sums, pairs = (
            box_sum(np.roll(one, -1, axis), size) for one in (np.where(paired, steps, 0), paired)
        )
        known = varies & (pairs > 0.5)
        lag_one.append(1 - np.divide(sums, 2 * pairs * variance, np.ones_like(sums), where=known))
    return mean + level, variance, lag_one[0], lag_one[1]


def noise_share(noise_variance: float, variance: Floats) -> Floats:
    share = np.zeros_like(variance)
    np.divide(noise_variance, variance, share, where=variance > 0)
    return np.minimum(share, _LARGEST_NOISE_SHARE)


def first_order_correlation(lag_one: Floats, share: Floats) -> Floats:
    """White noise that makes up `share` of the variance scales every lag by 1 - share."""
    return np.clip(lag_one / (1 - share), -LARGEST_CORRELATION, LARGEST_CORRELATION)


def _double_root(lag_one: Floats) -> Floats:
    """Solve c = 2 rho / (1 + rho²)."""
    c = np.clip(lag_one, -1, 1)
    root: Floats = c / (1 + np.sqrt(1 - c**2))
    return np.clip(root, -LARGEST_CORRELATION, LARGEST_CORRELATION)


def _one_band(raster: Raster) -> Floats:
    bands, rows, columns = raster.shape
    if bands > 1 or min(rows, columns) < 3:
        raise InputError(
            f"{raster.name} is {shape_text(raster.shape)}; give one band of at least 3 x 3 pixels."
        )
    if (needed := _BYTES_A_PIXEL * rows * columns) > (free := available_memory()):
        raise InputError(
            f"{raster.name} is {rows} x {columns}, and its maps need {size_text(needed)} of memory "
            f"where {size_text(free)} is free; give a part of it."
        )
    values: Floats = raster.read()[0]
    if np.isnan(values).all():
        raise InputError(f"{raster.name} holds only nodata; give an image with valid pixels.")
    return values
