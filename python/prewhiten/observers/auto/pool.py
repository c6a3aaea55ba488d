"""The few values of each training frame that are held in memory: chosen pixels, and box sums."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from prewhiten.arrays import Floats, Indices
from prewhiten.io.ensemble import Ensemble
from prewhiten.observers.auto.noiseless_folds import Moments
from prewhiten.observers.auto.relevance import centred_runs

__all__ = ["MOST_BOXES", "MOST_POOLED", "Pool", "Selection", "most_selected"]

MOST_POOLED = 1024  # pixels, for all the training sets together
_MOST_SELECTED = 512  # by one training set, from a frame that the pool cannot hold whole
_BOXES_ACROSS = 3
MOST_BOXES = _BOXES_ACROSS**2


def most_selected(frame_pixels: int) -> int:
    return frame_pixels if frame_pixels <= MOST_POOLED else _MOST_SELECTED


class Selection(NamedTuple):
    """Channels of a frame: some pixels, most relevant first, and then any box sums."""

    pixels: Indices
    boxes: Floats  # (pixels of a frame, boxes), of ones and zeros
    cases: Floats  # (cases, frames, channels), centred

    def first(self, count: int, *, with_boxes: bool) -> Selection:
        """Only the `count` most relevant pixels."""
        pixels = self.pixels[:count]
        # A box whose pixels are all selected would only repeat them.
        has_others = self.boxes[pixels].sum(axis=0) < self.boxes.sum(axis=0)
        boxes = np.flatnonzero(has_others & with_boxes)
        if len(pixels) + len(boxes) == self.cases.shape[2]:
            return self
        parts = self.cases[:, :, : len(pixels)], self.cases[:, :, len(self.pixels) + boxes]
        return Selection(pixels, self.boxes[:, boxes], np.concatenate(parts, axis=2))

    def reduce(self, images: Floats) -> Floats:
        """From (..., pixels of a frame) to (..., channels)."""
        return np.concatenate([images[..., self.pixels], images @ self.boxes], axis=-1)

    def expand(self, weights: Floats) -> Floats:
        """The template that gives the same scores as `weights` (frames, channels)."""
        template: Floats = weights[:, len(self.pixels) :] @ self.boxes.T
        template[:, self.pixels] += weights[:, : len(self.pixels)]
        return template

    def noise(self, variance: Floats) -> Floats:
        """The channels' covariance, for independent pixels of this `variance`."""
        own, weighted = variance[self.pixels], self.boxes * variance[:, None]
        shared = weighted[self.pixels]
        noise: Floats = np.block([[np.diag(own), shared], [shared.T, self.boxes.T @ weighted]])
        return noise


@dataclass(frozen=True, eq=False)
class Pool:
    """The pixels that any training set ranks highly. Each set selects by its own ranking alone."""

    pixels: Indices  # in increasing order
    depth: int  # down to which every set's ranking is in the pool
    boxes: Floats
    values: Floats  # (cases, frames, pixels and then boxes)

    @classmethod
    def gather(cls, absent: Ensemble, moments: Moments, relevance: Sequence[Floats]) -> Self:
        best_rank = np.min([np.argsort(_ranking(one)) for one in relevance], axis=0)
        depth = most_selected(len(best_rank))
        if len(best_rank) > MOST_POOLED:
            depth = min(depth, int(np.sort(best_rank)[MOST_POOLED]))
        pixels, boxes = np.flatnonzero(best_rank < depth), _boxes(absent.image_shape)
        values = np.empty((len(absent), absent.frames, len(pixels) + boxes.shape[1]))
        for run, cases in centred_runs(absent, moments.mean):
            values[run, :, : len(pixels)] = cases.take(pixels, axis=2)
            values[run, :, len(pixels) :] = cases @ boxes
        return cls(pixels, depth, boxes, values)

    def select(self, trained: Indices, relevance: Floats) -> Selection:
        """One training set's cases and pixels, and every box."""
        pixels = _ranking(relevance)[: self.depth]
        boxes = np.arange(len(self.pixels), self.values.shape[2])
        channels = np.concatenate([np.searchsorted(self.pixels, pixels), boxes])
        cases = np.empty((len(trained), self.values.shape[1], len(channels)))
        for case, number in zip(cases, trained, strict=True):
            self.values[number].take(channels, axis=1, out=case, mode="clip")
        cases -= cases.mean(axis=0)
        return Selection(pixels, self.boxes, cases)


def _ranking(relevance: Floats) -> Indices:
    return np.argsort(-relevance, kind="stable")


def _boxes(image_shape: tuple[int, int]) -> Floats:
    """Boxes that tile the frame. They let a template be broad, which single pixels cannot."""
    rows, columns = (np.arange(side) * _BOXES_ACROSS // side for side in image_shape)
    box = np.add.outer(rows * _BOXES_ACROSS, columns).ravel()
    boxes: Floats = np.equal.outer(box, np.unique(box)).astype(np.float64)
    return boxes
