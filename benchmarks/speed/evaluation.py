"""`evaluate`, its report and the demo. Ours also gives intervals and an operating point."""

import json
from functools import partial

import numpy as np
from scipy.signal import fftconvolve
from sklearn.metrics import roc_auc_score

import numpy_peers
import prewhiten
from speed.inputs import PAPER, READ_NOISE, describe, measured, save_classes, speckle
from speed.processes import command, script
from speed.scripts.evaluate import held_out_auc
from speed.scripts.roc import plot
from speed.timing import Rival, comparison_table, require_close

MEASURED = (((20, 29, 29), np.float64), ((4000, 45, 47), np.float32))
NOISELESS = ((20, 1, 31, 33), (200, 5, 45, 47))
SEARCHED = ((20, 61, 63), (200, 255, 257))
TRIALS = 10_000


def trials_auc(absent, present, threads):
    half, rng = len(absent) // 2, np.random.default_rng(0)
    flat = [one.reshape(len(one), -1) for one in (absent, present)]
    w = numpy_peers.smaller_side(*(one[:half] for one in flat), READ_NOISE)
    scores = np.hstack(
        [numpy_peers.noise_trials(one[half:], w[None], TRIALS // half, threads)[0] for one in flat]
    )
    scores += rng.normal(0, READ_NOISE * np.linalg.norm(w), scores.shape)
    return roc_auc_score(np.repeat([0, 1], TRIALS), scores)


def time_measured(watch, shape, dtype):
    classes, size = measured(shape, dtype), describe(shape, dtype)
    evaluate = partial(prewhiten.evaluate, *classes, measured=True, threads=watch.threads)
    ours, theirs = watch.compare(
        "`evaluate`, `cho-lg`",
        size,
        partial(evaluate, observer="cho-lg"),
        "NumPy and scikit-learn",
        watch.on_any_threads(partial(held_out_auc, *classes)),
    )
    require_close("evaluate", ours.results[0].auc, theirs, 1e-6)
    line = f"evaluate {(paths := save_classes(classes))} --measured --threads {watch.threads}"
    ours, theirs = watch.compare(
        "`prewhiten evaluate`, `cho-lg`",
        size,
        command(f"{line} --observer cho-lg --json"),
        "The same, as a script",
        script(f"evaluate {paths}"),
    )
    auc = json.loads(ours.printed)["results"][0]["auc"]
    require_close("prewhiten evaluate", auc, float(theirs.printed), 1e-6)
    ours, plain = command(f"{line} -o report"), command(f"{line} --observer hotelling")
    watch.compare("`prewhiten evaluate -o`, `auto`", size, ours, "`hotelling`, no report", plain)


def peak_scores(absent, present, region):
    """The best score in each test image, for the difference of the training means."""
    half = len(absent) // 2
    background = absent[:half].mean(axis=0, dtype=float)
    template = (present[:half].mean(axis=0, dtype=float) - background)[region]
    return [
        fftconvolve(case - background, template[::-1, ::-1], "valid").max()
        for one in (absent, present)
        for case in one[half:]
    ]


def time_search(watch, shape):
    classes = measured(shape, np.float32)
    region = tuple(slice(side // 2 - 10, side // 2 + 11) for side in shape[1:])
    settings = {"observer": "npw", "roi": region, "localize": 3, "threads": watch.threads}
    ours = partial(prewhiten.evaluate, *classes, measured=True, **settings)
    theirs = partial(peak_scores, *classes, region)
    watch.compare("`evaluate`, `localize`", describe(shape), ours, "SciPy's `fftconvolve`", theirs)


def time_noiseless(watch, shape):
    classes = speckle(shape)
    evaluate = partial(prewhiten.evaluate, read_noise=READ_NOISE, threads=watch.threads)
    ours, theirs = watch.compare(
        "`evaluate`, noise trials",
        describe(shape),
        partial(evaluate, *classes, observer="hotelling", trials=TRIALS),
        "NumPy and scikit-learn",
        [Rival(partial(trials_auc, *classes, watch.threads), 1)],
    )
    require_close("evaluate", ours.results[0].auc, theirs, 0.05)  # the draws differ
    given = f"{save_classes(classes)} --read-noise {READ_NOISE} --threads {watch.threads}"
    whole, fit = command(f"evaluate {given} --trials {TRIALS}"), command(f"fit {given} -o w.npz")
    watch.compare("`prewhiten evaluate`, noise trials", describe(shape), whole, "Only `fit`", fit)
    return ours


def run(watch):
    comparison_table()
    for shape, dtype in MEASURED:
        time_measured(watch, shape, dtype)
    for shape in SEARCHED:
        time_search(watch, shape)
    for shape in NOISELESS:
        result = time_noiseless(watch, shape)
        curve = partial(plot, np.linspace(0, 1, TRIALS), np.linspace(0, 1, TRIALS) ** 0.5, "a.png")
        report = partial(prewhiten.write_report, result, f"report-{shape[0]}")
        watch.compare("`write_report`", describe(shape), report, "One Matplotlib plot", curve)
    for sequences in (32, PAPER[0]):
        threads, shape = f"--threads {watch.threads}", (2 * sequences, *PAPER[1:])
        watch.compare(
            "`prewhiten demo`",
            describe(shape),
            command(f"demo --sequences {sequences} {threads}"),
            "Only simulating its cases",
            command(f"simulate ao --sequences {shape[0]} {threads} -o cases"),
        )
