"""Statistics of bare scores. Ours also gives intervals, and `compare` a paired test."""

import json
from functools import partial

import numpy as np

import prewhiten
from speed.processes import command, script
from speed.scripts.roc import curve_and_area
from speed.timing import comparison_table, require_close

PEER = "scikit-learn's curve and area"


def localised_area(absent, present, localised):
    ranked, found = np.sort(absent), np.sort(present[localised])
    beaten = sum(np.searchsorted(ranked, found, side).sum() for side in ("left", "right")) / 2
    return beaten / (len(absent) * len(present))


def time_scores(watch, count):
    rng, size = np.random.default_rng(0), f"{count:,} scores"
    truth = np.arange(count) % 2
    columns = rng.standard_normal((2, count)) + truth
    (absent, present), other = ([one[truth == k] for k in (0, 1)] for one in columns)

    theirs = partial(curve_and_area, truth, columns[0])
    ours, peer = watch.compare("`roc`", size, partial(prewhiten.roc, absent, present), PEER, theirs)
    require_close("roc", ours.auc, peer[-1], 1e-12)
    grouped = partial(prewhiten.roc, absent, present, groups=np.arange(count // 2) // 5)
    watch.compare("`roc`, in groups", size, grouped, PEER, theirs)
    pair = partial(prewhiten.compare, {"one": (absent, present), "other": other})
    both = lambda: [curve_and_area(truth, one) for one in columns]  # noqa: E731
    watch.compare("`compare`", size, pair, f"{PEER}, twice", both)

    given = absent, present, rng.random(len(present)) < 0.8
    search, area = partial(prewhiten.lroc, *given), partial(localised_area, *given)
    ours, peer = watch.compare("`lroc`", size, search, "The area alone, in NumPy", area)
    require_close("lroc", ours.area, peer, 1e-12)

    table = np.column_stack([truth, columns[0]])
    np.savetxt("scores.csv", table, ("%d", "%.9g"), ",", header="truth,score", comments="")
    ours, peer = watch.compare(
        "`prewhiten roc`",
        size,
        command("roc scores.csv --json"),
        "scikit-learn script",
        script("roc scores.csv"),
    )
    auc = json.loads(ours.printed)["results"][0]["auc"]
    require_close("prewhiten roc", auc, float(peer.printed), 1e-12)
    ours, theirs = command("roc scores.csv -o report"), script("roc scores.csv roc.png")
    watch.compare("`prewhiten roc -o`", size, ours, "The same, with one plot", theirs)


def run(watch):
    comparison_table()
    for count in (200, 1_000_000):
        time_scores(watch, count)
