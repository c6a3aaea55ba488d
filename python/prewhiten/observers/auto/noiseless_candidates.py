"""The templates among which `auto` chooses, for noiseless cases."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from prewhiten.arrays import Floats, Indices
from prewhiten.observers.auto.noiseless_folds import Moments
from prewhiten.observers.auto.pool import MOST_PIXELS, Pool, Selection
from prewhiten.observers.auto.sparse import pooled_frames, whole_cases
from prewhiten.observers.fitted import Method
from prewhiten.observers.hotelling import hotelling
from prewhiten.observers.training import Training
from prewhiten.parallel import Team

__all__ = ["EVERY_PIXEL", "Sparse", "damped_hotelling", "sparse_candidates"]

EVERY_PIXEL = ("hotelling", "hotelling, irrelevant pixels damped", "uncorrelated pixels")


class Sparse(NamedTuple):
    """A way to fit a template on the most relevant pixels."""

    label: str
    pixels: int
    solve: Callable[[Selection, Moments, Floats], Floats]
    with_boxes: bool = False

    @property
    def name(self) -> str:
        return f"{self.label}, {self.pixels} pixels" + " and box sums" * self.with_boxes

    def fit(self, pool: Pool, trained: Indices, moments: Moments, relevance: Floats) -> Floats:
        pixels = np.argsort(-relevance, kind="stable")[: self.pixels]
        selection = pool.select(trained, pixels, with_boxes=self.with_boxes)
        return self.solve(selection, moments, relevance)


_SPARSE = (
    Sparse("whole cases", 16, whole_cases),
    Sparse("whole cases", 64, whole_cases),
    Sparse("pooled frames", 20, partial(pooled_frames, strength=0)),
    Sparse("pooled frames", 48, partial(pooled_frames, strength=0)),
    Sparse("pooled frames", 96, partial(pooled_frames, strength=0)),
    Sparse("pooled frames", 48, partial(pooled_frames, strength=0), with_boxes=True),
    Sparse("pooled frames", 16, partial(pooled_frames, strength=0), with_boxes=True),
    Sparse("pooled frames .2", 96, partial(pooled_frames, strength=0.2)),
    Sparse("pooled frames .7", 192, partial(pooled_frames, strength=0.7)),
    Sparse("pooled frames .7", 192, partial(pooled_frames, strength=0.7), with_boxes=True),
    Sparse("pooled frames 2", 192, partial(pooled_frames, strength=2)),
    Sparse("partly pooled frames", 48, partial(pooled_frames, strength=0.3, own_share=0.5)),
    Sparse("pooled frames", MOST_PIXELS, partial(pooled_frames, strength=0), with_boxes=True),
)


def sparse_candidates(pool: Pool) -> list[Sparse]:
    """Those that differ, once each is cut to the pixels that there are."""
    cut = (one._replace(pixels=min(one.pixels, pool.depth)) for one in _SPARSE)
    return list({one.name: one for one in cut}.values())


def damped_hotelling(team: Team, training: Training, moments: Moments, relevance: Floats) -> Floats:
    """The paper's template, with more noise assumed where a pixel is less relevant."""
    read_variance, shape = training.read_variance, training.absent.case_shape
    assert read_variance is not None
    damped = read_variance + (moments.variance * (0.1 / relevance)).ravel()
    model = replace(
        training, signal=moments.signal.reshape(shape), read_noise=np.sqrt(damped).reshape(shape)
    )
    return hotelling(team, model, Method()).template.reshape(moments.signal.shape)
