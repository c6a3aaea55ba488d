"""Which pixels matter: those that hold the signal, and those that vary along with them.

Nothing here knows where pixels lie. A pixel far from the signal is found if, and only if, the
training cases show that it predicts the variability under the signal.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from prewhiten.arrays import Floats, Indices
from prewhiten.io.ensemble import Ensemble
from prewhiten.observers.auto.noiseless_folds import Moments

__all__ = ["centred_runs", "find_relevance", "run_length"]

_RUN_VALUES = 1 << 20


def run_length(cases: Ensemble) -> int:
    """How many cases centred_runs reads at a time."""
    return min(len(cases), max(1, _RUN_VALUES // cases.pixels))


def centred_runs(cases: Ensemble, mean: Floats) -> Iterator[tuple[slice, Floats]]:
    """Runs of cases less `mean`, as (cases, frames, pixels)."""
    step = run_length(cases)
    for first in range(0, len(cases), step):
        run = slice(first, first + step)
        values = cases.read(run).reshape(-1, *mean.shape)
        values -= mean
        yield run, values


def find_relevance(
    absent: Ensemble, trained: Sequence[Indices], moments: Sequence[Moments]
) -> list[Floats]:
    """Each pixel's relevance, at most 1, for each of several training sets, in one pass.

    It adds two terms: the pixel's share of the signal, and the square of its correlation with the
    weighted signal's output for the same frame, averaged over the frames.
    """
    centre = moments[0].mean
    filters = np.stack([one.weighted_signal for one in moments], axis=1)  # (frames, sets, pixels)
    members = np.array([np.isin(np.arange(len(absent)), cases) for cases in trained])
    products, outputs = np.zeros(filters.shape), np.empty((*filters.shape[:2], len(absent)))
    for run, values in centred_runs(absent, centre):
        for frame, images in enumerate(values.transpose(1, 0, 2)):
            outputs[frame, :, run] = filters[frame] @ images.T
            products[frame] += (outputs[frame, :, run] * members[:, run]) @ images

    found = []
    for index, (cases, one) in enumerate(zip(trained, moments, strict=True)):
        own = outputs[:, index, cases]
        covariance = products[:, index] - own.sum(axis=1)[:, None] * (one.mean - centre)
        covariance /= len(cases) - 1
        found.append(_relevance(one, filters[:, index], covariance, own.var(axis=1, ddof=1)))
    return found


def _relevance(moments: Moments, filters: Floats, covariance: Floats, spread: Floats) -> Floats:
    # The floor keeps rounding errors in a constant pixel from passing for correlation.
    scale = np.sqrt(spread[:, None] * (moments.variance + 1e-3 * moments.noise))
    correlation = np.divide(covariance, scale, out=np.zeros(scale.shape), where=scale > 0)
    energy = filters * moments.signal
    # A frame counts by the strength of its signal, with its sign, so that none cancels another.
    strength = np.sqrt(energy.sum(axis=1))
    signs = np.where(filters @ moments.signal[strength.argmax()] < 0, -1, 1)
    shares = energy.sum(axis=0)
    relevance: Floats = ((signs * strength / strength.sum()) @ correlation) ** 2
    relevance += shares / shares.max()
    return np.maximum(relevance / float(relevance.max()), 1e-12)
