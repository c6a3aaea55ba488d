"""The simulators. They have no peer, so the baseline draws as many normal deviates as they give."""

from functools import partial

import numpy as np

import prewhiten
from prewhiten import simulate
from speed.inputs import describe
from speed.processes import command, script
from speed.scripts.draw import draw
from speed.timing import comparison_table

BASELINE = "Drawing as many values"


def run(watch):
    comparison_table()
    threads = {"threads": watch.threads}
    for name, shape, settings in (
        ("ao", (2, 20, 3, 33, 33), {"sequences": 20, "frames": 3, "image_size": 33, **threads}),
        ("ao", (2, 128, 25, 64, 64), {"sequences": 128, **threads}),
        ("ct", (2, 20, 128, 128), {"scans": 20}),
        ("ct", (2, 400, 128, 128), {"scans": 400}),
        ("adi", (60, 96, 96), {}),
        ("field", (101, 101), {"shape": 101}),
        ("field", (2001, 2001), {"shape": 2001}),
        ("scene", (4, 384, 384), {}),
    ):
        size, values = describe(shape), int(np.prod(shape))
        ours = partial(getattr(simulate, name), **settings)
        watch.compare(f"`simulate.{name}`", size, ours, BASELINE, partial(draw, values))
        options = " ".join(f"--{key.replace('_', '-')} {one}" for key, one in settings.items())
        ours = command(f"simulate {name} {options} -o {'field.npy' if name == 'field' else name}")
        theirs = script(f"draw {values} drawn.npy")
        watch.compare(f"`prewhiten simulate {name}`", size, ours, "The same, saved", theirs)
    for side in (101, 2001):
        estimate = partial(prewhiten.estimate_field, simulate.field(side))
        size = describe((side, side))
        watch.compare("`estimate_field`", size, estimate, BASELINE, partial(draw, side**2))
