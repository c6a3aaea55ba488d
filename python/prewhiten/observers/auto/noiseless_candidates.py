"""The templates among which `auto` chooses, for noiseless cases."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from prewhiten.arrays import Floats
from prewhiten.observers.auto.noiseless_folds import Moments
from prewhiten.observers.auto.pool import MOST_POOLED, Pool, Selection
from prewhiten.observers.auto.sparse import pooled_frames, whole_cases
from prewhiten.observers.fitted import Method
from prewhiten.observers.hotelling import hotelling
from prewhiten.observers.training import Training
from prewhiten.parallel import Team

__all__ = ["EVERY_PIXEL", "MOST_POOLED_FRAMES", "Sparse", "damped_hotelling", "sparse_candidates"]

EVERY_PIXEL = ("hotelling", "damped hotelling", "uncorrelated pixels")
MOST_POOLED_FRAMES = 1024  # pooling finds the eigenvectors of a frames x frames matrix

_SAMPLES_A_PIXEL = 3
_DAMPING = 0.1  # of a pixel's variance, divided by its relevance


class Sparse(NamedTuple):
    """A way to fit a template on the most relevant pixels."""

    label: str
    pixels: int
    solve: Callable[[Selection, Moments, Floats], Floats]
    with_boxes: bool = False

    @property
    def name(self) -> str:
        return f"{self.label} on {self.pixels} pixels" + " and boxes" * self.with_boxes

    def cut_to(self, most: int, pool: Pool) -> Sparse:
        pixels = min(self.pixels, most)
        return self._replace(pixels=pixels, with_boxes=self.with_boxes and pixels < len(pool.boxes))

    def fit(self, selection: Selection, moments: Moments, relevance: Floats) -> Floats:
        own = selection.first(self.pixels, with_boxes=self.with_boxes)
        return self.solve(own, moments, relevance)


_WHOLE = (Sparse("whole cases", 16, whole_cases), Sparse("whole cases", 64, whole_cases))
_POOLED = (
    Sparse("pooled frames", MOST_POOLED, pooled_frames, with_boxes=True),
    Sparse("pooled frames with lasso", 128, partial(pooled_frames, lasso=True), with_boxes=True),
    Sparse("half-pooled frames", 40, partial(pooled_frames, own_share=0.5)),
    Sparse("pooled frames", 56, pooled_frames, with_boxes=True),
    Sparse("pooled frames", 24, pooled_frames),
    Sparse("pooled frames", 12, pooled_frames, with_boxes=True),
)


def sparse_candidates(pool: Pool) -> list[Sparse]:
    """Those that differ once each is cut to the pixels that there are, the slowest first."""
    cases, frames, _ = pool.values.shape
    # A covariance is worst with about as many samples as pixels. The folds have fewer samples than
    # the final fit, so they would not warn of that.
    most = min(pool.depth, cases * frames // _SAMPLES_A_PIXEL)
    pooled = _POOLED if frames <= MOST_POOLED_FRAMES else ()
    cut = [one.cut_to(most, pool) for one in pooled] + [
        one.cut_to(pool.depth, pool) for one in _WHOLE
    ]
    return list({one.name: one for one in cut}.values())


def damped_hotelling(team: Team, training: Training, moments: Moments, relevance: Floats) -> Floats:
    """The paper's template, with more noise assumed where a pixel is less relevant."""
    read_variance, shape = training.read_variance, training.absent.case_shape
    assert read_variance is not None
    damped = read_variance + (moments.variance * (_DAMPING / relevance)).ravel()
    model = replace(
        training, signal=moments.signal.reshape(shape), read_noise=np.sqrt(damped).reshape(shape)
    )
    return hotelling(team, model, Method()).template.reshape(moments.signal.shape)
