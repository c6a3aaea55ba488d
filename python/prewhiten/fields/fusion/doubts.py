"""Inputs that could be fused, but probably not as the user meant."""

from collections.abc import Iterator

import numpy as np

from prewhiten.fields.fusion.encoding import Encoding
from prewhiten.fields.fusion.model import Model
from prewhiten.fields.fusion.registration import is_unrelated
from prewhiten.fields.fusion.samples import Samples
from prewhiten.fields.fusion.settings import Settings
from prewhiten.io.raster import Raster

__all__ = ["about_model", "about_type"]

_NOTICEABLE = 0.005  # a share of the pixels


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
    elif encoding.displaces_data:
        yield (
            f"The bands reach both ends of {encoding.dtype.name}. The rarer, {encoding.nodata:g}, "
            "marks nodata, and data of that value was moved by 1; a wider dtype would keep it."
        )
