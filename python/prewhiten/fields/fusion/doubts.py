"""Inputs that could be fused, but probably not as the user meant."""

import math
from collections.abc import Iterator
from itertools import product

import numpy as np

from prewhiten.arrays import Floats
from prewhiten.errors import InputError
from prewhiten.fields.fusion.model import Model
from prewhiten.fields.fusion.output import Encoding
from prewhiten.fields.fusion.registration import is_unrelated
from prewhiten.fields.fusion.samples import Samples
from prewhiten.fields.fusion.settings import Settings
from prewhiten.io.raster import Raster

__all__ = ["about_model", "about_type", "refuse_untagged_fill"]

_FILLS = (0, 255, -999, -32767, -32768, 32767, 65535)
_WINDOWS, _WINDOW_VALUES = 5, 2**14  # along each axis; in each window
_FEWEST_LEVELS = 32  # in a drawing of a few flat tones, any of them is far from the others
_NOTICEABLE = 0.005  # a share of the pixels


def refuse_untagged_fill(raster: Raster) -> None:
    """A usual nodata value that is common, and far from all other values, as saturation is not."""
    for band in _glimpse(raster):
        values = band[~np.isnan(band)]
        for fill in {values.min(), values.max()}.intersection(_FILLS) if values.size else ():
            distances = np.abs(values[values != fill] - fill)
            if not 0 < distances.size <= (1 - _NOTICEABLE) * values.size:
                continue
            if len(np.unique(distances)) < _FEWEST_LEVELS:
                continue
            if distances.min() > max(np.median(distances) / 4, 4 * (raster.dtype.kind != "f")):
                raise InputError(
                    f"Many pixels of {raster.name} are {fill:g}, far from all the others. If they "
                    f"mark gaps, set nodata to {fill:g}; if they are data, set it to nan."
                )


def _glimpse(raster: Raster) -> Floats:
    """(bands, pixels), from windows all over the image."""
    bands = raster.shape[0]
    side = max(1, math.isqrt(_WINDOW_VALUES // bands))
    starts = (
        np.linspace(0, max(0, size - side), min(_WINDOWS, math.ceil(size / side)), dtype=int)
        for size in raster.shape[1:]
    )
    windows = (raster.read(slice(r, r + side), slice(c, c + side)) for r, c in product(*starts))
    return np.concatenate([window.reshape(bands, -1) for window in windows], axis=1)


def about_model(samples: Samples, model: Model, given: Settings, fine: Raster) -> Iterator[str]:
    if given.blur is None and model.sampling.ratio == (1, 1):
        yield (
            f"The pixels of {fine.name} are no finer than those of the bands. Check that the fine "
            "image comes last; if it does, give the blur if you know it."
        )
    if not given.is_complete and is_unrelated(samples, model.blur, model.sampling.offset):
        yield (
            f"The detail of {fine.name} hardly matches that of the bands, so it adds little. "
            "Check that they show the same ground, and are registered."
        )


def about_type(samples: Samples, encoding: Encoding) -> Iterator[str]:
    if encoding.dtype.kind == "f":
        return
    values = np.rint(samples.coarse[:, samples.usable] + samples.means[:, None])
    limits = np.iinfo(encoding.dtype)
    share = np.mean((values < limits.min) | (values > limits.max))
    if share > _NOTICEABLE:
        yield (
            f"About {share:.0%} of the values do not fit in {encoding.dtype.name}, and were "
            "clipped; choose a wider dtype."
        )
