"""The other observers' `fit` in process, on measured images unless the row says noiseless.

NumPy is given its channels and eye filter ready made. The baseline of `auto` is one fit.
"""

from functools import partial

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import numpy_peers
import prewhiten
from prewhiten.observers.channels import FAMILIES, Grid
from speed.inputs import PAPER, READ_NOISE, describe, measured, speckle
from speed.scripts.evaluate import channelized
from speed.timing import comparison_row, comparison_table, require_close

MEASURED = (
    ((20, 29, 29), np.float64),
    ((100, 64, 64), np.float64),
    ((4000, 45, 47), np.float32),
    ((60, 512, 512), np.float32),
)
SEQUENCES = (24, 100, 31, 33), np.float32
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


def time_covariances(watch, classes, size):
    fit = partial(prewhiten.fit, *classes, measured=True, threads=watch.threads)
    names, peer = ("hotelling", "auto"), watch.on_any_threads(partial(shrunk_hotelling, *classes))
    *ours, theirs = watch.race(*(partial(fit, observer=name) for name in names), peer)
    for name, timed in zip(names, ours, strict=True):
        comparison_row(f"`{name}`", size, timed, "One NumPy fit, with fixed shrinkage", theirs)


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
    time_covariances(watch, classes, describe(shape, dtype))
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


def block_maker(absent, j, k):
    """What makes a block of K⁻¹, for j ≠ k. Like ours, it starts with Q already factored."""
    mean = absent.mean(axis=0)
    whitener = (READ_NOISE**2 + mean) ** -0.5
    b = (absent - mean) * (whitener / np.sqrt(len(absent) - 1))
    flat = b.reshape(len(b), -1)
    q = cho_factor(flat @ flat.T + np.eye(len(b)))

    def block():
        left, right = ((b[:, one] * whitener[one]).reshape(len(b), -1) for one in (j, k))
        return -left.T @ cho_solve(q, right)

    return block


def time_fitted(watch, shape):
    absent, present = speckle(shape)
    observer = prewhiten.fit(absent, present, read_noise=READ_NOISE, threads=watch.threads)
    size, ours = describe(shape), partial(observer.covariance.inverse_block, 0, 1)
    theirs = watch.on_any_threads(block_maker(absent, 0, 1))
    blocks = watch.compare("`inverse_block`", size, ours, "NumPy and SciPy", theirs)
    require_close("inverse_block", *blocks, 1e-7)

    def bare():
        np.savez("bare.npz", observer.template)
        return np.load("bare.npz")["arr_0"]

    def whole():
        observer.save("observer.npz")
        return prewhiten.load("observer.npz")

    watch.compare("`save`, then `load`", size, whole, "NumPy, the template alone", bare)


def run(watch):
    comparison_table()
    for shape, dtype in MEASURED:
        time_measured(watch, shape, dtype)
    time_covariances(watch, measured(*SEQUENCES), describe(*SEQUENCES))
    for shape in NOISELESS:
        time_noiseless(watch, shape)
    for shape in (NOISELESS[0], (257, 5, 57, 55)):
        time_fitted(watch, shape)
