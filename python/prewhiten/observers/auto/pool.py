"""The few values of each training frame that are held in memory: chosen pixels, and box sums."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from prewhiten.arrays import Floats, Indices
from prewhiten.io.ensemble import Ensemble
from prewhiten.observers.auto.noiseless_folds import Moments
from prewhiten.observers.auto.relevance import centred_runs

__all__ = ["MOST_BOXES", "MOST_PIXELS", "MOST_POOLED", "Pool", "Selection"]

MOST_PIXELS = 512  # that one training set selects
MOST_POOLED = 1024  # for all the training sets together
_BOXES_ACROSS = 3
MOST_BOXES = _BOXES_ACROSS**2


class Selection(NamedTuple):
    """Channels of a frame: some pixels, most relevant first, and then any box sums."""

    pixels: Indices
    boxes: Floats  # (pixels of a frame, boxes), of ones and zeros
    cases: Floats  # (cases, frames, channels), centred

    def reduce(self, images: Floats) -> Floats:
        """From (..., pixels of a frame) to (..., channels)."""
        return np.concatenate([images[..., self.pixels], images @ self.boxes], axis=-1)

    def expand(self, weights: Floats) -> Floats:
        """The template that gives the same scores as `weights` (frames, channels)."""
        template = weights[:, len(self.pixels) :] @ self.boxes.T
        template[:, self.pixels] += weights[:, : len(self.pixels)]
        return template

    def noise(self, variance: Floats) -> Floats:
        """The channels' covariance, for independent pixels of this `variance`."""
        own, weighted = variance[self.pixels], self.boxes * variance[:, None]
        shared = weighted[self.pixels]
        return np.block([[np.diag(own), shared], [shared.T, self.boxes.T @ weighted]])


@dataclass(frozen=True, eq=False)
class Pool:
    """The pixels that any training set ranks highly. Each set selects by its own ranking alone."""

    pixels: Indices  # in increasing order
    depth: int  # down to which every set's ranking is in the pool
    boxes: Floats
    values: Floats  # (cases, frames, pixels and then boxes)

    @classmethod
    def gather(cls, absent: Ensemble, moments: Moments, rankings: Sequence[Indices]) -> Self:
        best_rank = np.min([np.argsort(ranking) for ranking in rankings], axis=0)
        depth = min(MOST_PIXELS, len(best_rank))
        if len(best_rank) > MOST_POOLED:
            depth = min(depth, int(np.sort(best_rank)[MOST_POOLED]))
        pixels, boxes = np.flatnonzero(best_rank < depth), _boxes(absent.image_shape)
        values = np.empty((len(absent), absent.frames, len(pixels) + boxes.shape[1]))
        for run, cases in centred_runs(absent, moments.mean):
            values[run, :, : len(pixels)] = cases.take(pixels, axis=2)
            values[run, :, len(pixels) :] = cases @ boxes
        return cls(pixels, depth, boxes, values)

    def select(self, trained: Indices, pixels: Indices, *, with_boxes: bool) -> Selection:
        # A box whose pixels are all selected would only repeat them.
        has_others = self.boxes[pixels].sum(axis=0) < self.boxes.sum(axis=0)
        boxes = np.flatnonzero(has_others & with_boxes)
        channels = np.concatenate([np.searchsorted(self.pixels, pixels), len(self.pixels) + boxes])
        cases = np.empty((len(trained), self.values.shape[1], len(channels)))
        for case, number in zip(cases, trained, strict=True):
            self.values[number].take(channels, axis=1, out=case, mode="clip")
        cases -= cases.mean(axis=0)
        return Selection(pixels, self.boxes[:, boxes], cases)


def _boxes(image_shape: tuple[int, int]) -> Floats:
    """Boxes that tile the frame. They let a template be broad, which single pixels cannot."""
    rows, columns = (np.arange(side) * _BOXES_ACROSS // side for side in image_shape)
    box = np.add.outer(rows * _BOXES_ACROSS, columns).ravel()
    boxes: Floats = np.equal.outer(box, np.unique(box)).astype(np.float64)
    return boxes
