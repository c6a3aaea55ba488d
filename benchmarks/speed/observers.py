"""The other observers' `fit` in process, on measured images unless the row says noiseless.

NumPy is given its channels and eye filter ready made.
"""

from functools import partial

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import numpy_peers
import prewhiten
from prewhiten.observers.channels import FAMILIES, Grid
from speed.inputs import PAPER, READ_NOISE, describe, measured, speckle
from speed.scripts.evaluate import channelized
from speed.timing import comparison_table, require_close

MEASURED = (
    ((20, 29, 29), np.float64),
    ((100, 64, 64), np.float64),
    ((4000, 45, 47), np.float32),
    ((60, 512, 512), np.float32),
)
NOISELESS = ((48, 25, 31, 33), PAPER)


def shrunk_hotelling(absent, present, shrinkage=0.5):
    """Ours also estimates the shrinkage and moderates the variances, so the two differ."""
    flat = [one.reshape(len(one), -1) for one in (absent, present)]
    means = [one.mean(axis=0, dtype=np.float64) for one in flat]
    b = np.concatenate([one - mean for one, mean in zip(flat, means, strict=True)])
    whitener = (shrinkage * np.einsum("ij,ij->j", b, b) / len(b)) ** -0.5
    b *= whitener * np.sqrt((1 - shrinkage) / len(b))
    s = (means[1] - means[0]) * whitener
    if len(b) > len(s):
        return np.linalg.solve(b.T @ b + np.eye(len(s)), s) * whitener
    return (s - np.linalg.solve(b @ b.T + np.eye(len(b)), b @ s) @ b) * whitener


def mean_difference(absent, present):
    return present.mean(axis=0, dtype=np.float64) - absent.mean(axis=0, dtype=np.float64)


def eye_filtered(absent, present, response):
    return np.fft.irfft2(
        response * np.fft.rfft2(mean_difference(absent, present)), absent.shape[1:]
    )


def time_measured(watch, shape, dtype):
    classes = measured(shape, dtype)

    def compare(name, peer, theirs, tolerance=None):
        fit = partial(prewhiten.fit, *classes, measured=True, observer=name, threads=watch.threads)
        theirs = watch.on_any_threads(theirs)
        ours, template = watch.compare(f"`{name}`", describe(shape, dtype), fit, peer, theirs)
        if tolerance:
            require_close(name, ours.template, template, tolerance)

    if np.prod(shape[1:]) < 1000:  # it forms the n x n covariance: 7 s at 64 x 64
        stacked = np.concatenate(classes).reshape(2 * shape[0], -1), np.repeat([0, 1], shape[0])
        lda = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")
        compare("hotelling", "scikit-learn's shrinkage LDA", partial(lda.fit, *stacked))
    for name in ("hotelling", "auto"):
        compare(name, "One NumPy fit, with fixed shrinkage", partial(shrunk_hotelling, *classes))
    grid = Grid.about(shape[1:], *((side - 1) / 2 for side in shape[1:]))
    for name, family in FAMILIES.items():
        defaults = {key: setting.default for key, setting in family.settings.items()}
        compare(name, "NumPy", partial(channelized, *classes, family.make(grid, defaults)), 1e-4)
    compare("npw", "NumPy", partial(mean_difference, *classes), 1e-10)
    response = np.ones((shape[1], shape[2] // 2 + 1))
    compare("npwe", "NumPy", partial(eye_filtered, *classes, response))


def time_noiseless(watch, shape):
    classes, size = speckle(shape), f"{describe(shape)}, noiseless"
    by_frame = [one.reshape(*shape[:2], -1) for one in classes]
    flat, room = [one.reshape(shape[0], -1) for one in classes], np.ones(classes[0].shape)

    def spatial():
        sums = (np.ones(shape[1]) @ one for one in by_frame)
        return numpy_peers.smaller_side(*sums, READ_NOISE)

    def matched():
        images = (one.reshape(shape[0] * shape[1], -1) for one in classes)
        absent, present = (np.ones(len(one)) @ one for one in images)
        return (present - absent) / shape[0]

    def compare(name, peer, theirs):
        fit = partial(
            prewhiten.fit, *classes, read_noise=READ_NOISE, observer=name, threads=watch.threads
        )
        return watch.compare(f"`{name}`", size, fit, peer, watch.on_any_threads(theirs))

    for name, theirs in {"spatial-hotelling": spatial, "matched-filter": matched}.items():
        ours, template = compare(name, "NumPy", theirs)
        require_close(name, ours.template[0], template, 1e-8)
    textbook = partial(numpy_peers.plain, *flat, READ_NOISE, room.reshape(shape[0], -1))
    compare("auto", "One textbook NumPy fit", textbook)


def run(watch):
    comparison_table()
    for shape, dtype in MEASURED:
        time_measured(watch, shape, dtype)
    for shape in NOISELESS:
        time_noiseless(watch, shape)
