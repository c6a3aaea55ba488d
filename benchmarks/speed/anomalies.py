"""`find_anomalies` on simulated 16-bit fields, against detectors that give only a score image.

Both peers use a 5 x 5 guard in a 21 x 21 window. Spectral Python's RX fails on one band, and takes
minutes on large images, so those go to a cell-averaging detector in SciPy.
"""

from functools import partial

import numpy as np
import tifffile

import prewhiten
from speed.inputs import describe
from speed.processes import command, script
from speed.scripts.anomalies import GUARD, WINDOW, cell_averaging, score_image
from speed.timing import Rival, comparison_table

SHAPES = ((4, 61, 67), (4, 181, 179), (501, 499), (3001, 2999))


def time_anomalies(watch, shape):
    settings = {"mean": 9000, "sigma": 500, "noise": 20}
    bands = shape[0] if len(shape) == 3 else None
    image = prewhiten.simulate.field(shape[-2:], cases=bands, **settings).astype(np.uint16)
    size, peer = describe(shape), "Spectral Python's RX" if bands else "SciPy, cell averaging"
    ours, theirs = partial(prewhiten.find_anomalies, image), [Rival(partial(score_image, image), 1)]
    watch.compare("`find_anomalies`", size, ours, peer, theirs)
    if not bands:
        ours = partial(prewhiten.find_anomalies, image, "square:side=3")
        theirs = partial(cell_averaging, np.ones((3, 3)), GUARD, WINDOW, True, image)
        watch.compare("`find_anomalies`, a square", size, ours, peer, theirs)
    tifffile.imwrite("image.tif", image, photometric="minisblack")
    ours, theirs = command("anomalies image.tif -o found"), script("anomalies image.tif score.tif")
    watch.compare("`prewhiten anomalies`, with its report", size, ours, "As a script", theirs)


def run(watch):
    comparison_table()
    for shape in SHAPES:
        time_anomalies(watch, shape)
