"""Farmland seen by a colour camera with coarse pixels, and by a grey one with fine pixels."""

from typing import NamedTuple

import numpy as np

from prewhiten.arrays import Floats
from prewhiten.errors import whole_number

__all__ = ["Scene", "scene"]

_SIDE = 96  # coarse pixels
_PLOTS = 150
_COVERS = np.array(  # red, green and blue
    [[500, 900, 400], [1500, 1200, 800], [1900, 1800, 900], [300, 550, 300], [1300, 1300, 1400]]
)
_MIX = np.array([0.35, 0.45, 0.2])
_BLUR = 0.5  # coarse pixels
_NOISE = 5


class Scene(NamedTuple):
    coarse: Floats  # (3, 96, 96)
    fine: Floats  # (96 ratio, 96 ratio)
    truth: Floats  # (3, 96 ratio, 96 ratio)


def scene(*, ratio: int = 4, seed: int = 0) -> Scene:
    """Plots of a few kinds of cover, some of them furrowed. Both images hold white noise."""
    from scipy import ndimage, spatial

    side = _SIDE * whole_number("ratio", ratio, 1, 16)
    rng = np.random.default_rng(whole_number("seed", seed, 0))
    pixels = np.moveaxis(np.indices((side, side)), 0, -1)
    plot = spatial.KDTree(rng.uniform(0, side, (_PLOTS, 2))).query(pixels, p=1)[1]
    colours = rng.choice(_COVERS, _PLOTS) * rng.uniform(0.85, 1.15, (_PLOTS, 3))
    waves = rng.normal(0, 0.7, (_PLOTS, 2)) * rng.integers(2, size=(_PLOTS, 1))
    shading = 1 + 0.1 * np.sin((pixels * waves[plot]).sum(axis=-1))
    truth = ndimage.gaussian_filter(colours.T[:, plot] * shading, (0, 0.6, 0.6))
    blurred = ndimage.gaussian_filter(truth, (0, _BLUR * ratio, _BLUR * ratio))
    coarse = blurred[:, ratio // 2 :: ratio, ratio // 2 :: ratio]
    return Scene(
        rng.normal(coarse, _NOISE), rng.normal(np.tensordot(_MIX, truth, 1), _NOISE), truth
    )
