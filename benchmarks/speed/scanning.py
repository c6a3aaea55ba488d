"""`scan` and `inject` against VIP, on simulated sequences with three planets.

VIP gives only a residual image. Ours also measures the star, and fits and removes each planet.
"""

import warnings
from functools import partial

import numpy as np
from vip_hci.fm import cube_inject_companions

import prewhiten
from speed.inputs import describe, save
from speed.processes import command, script
from speed.scripts.scan import annular_pca
from speed.timing import Rival, comparison_row, comparison_table

PEER = "VIP's annular PCA"


def sequences():
    """The simulator's sequence cut short, as it is, and padded, with the star in the middle."""
    cube, angles, psf = prewhiten.simulate.adi()
    cube = cube[:, 1:, 1:]
    wide = np.random.default_rng(0).normal(cube[:, 0].mean(), cube[:, 0].std(), (60, 201, 201))
    wide[:, 53:148, 53:148] = cube
    yield cube[::3, 17:-17, 17:-17].copy(), angles[::3], psf
    yield cube.copy(), angles, psf
    yield wide, angles, psf


def time_scan(watch, cube, angles, psf):
    size, star = describe(cube.shape), (cube.shape[1] // 2,) * 2
    ours = partial(prewhiten.scan, cube, psf, angles=angles, threads=watch.threads)
    settings = [  # its matrices are too small for BLAS's threads
        Rival(partial(annular_pca, cube, angles, processes=count), 1)
        for count in {1, watch.threads}
    ]
    ours, best = watch.race(ours, settings)
    comparison_row("`scan`", size, ours, PEER, best)

    source = star[0], star[1] + 20, 1e-3
    ours = partial(prewhiten.inject, cube, psf, source, angles=angles, center=star)
    theirs = partial(
        cube_inject_companions, cube, psf, angles, 1e-3, [20], imlib="opencv", verbose=False
    )
    watch.compare("`inject`", size, ours, "VIP's `cube_inject_companions`", [Rival(theirs, 1)])

    for name, array in {"cube": np.float32(cube), "angles": angles, "psf": psf}.items():
        save(name, array, ".fits")
    options = f"--psf psf.fits --angles angles.fits --threads {watch.threads}"
    ours = command(f"scan cube.fits {options} -o found")
    theirs = script(f"scan cube.fits angles.fits out.fits {best.rival.call.keywords['processes']}")
    watch.compare("`prewhiten scan`, with its report", size, ours, "VIP script", theirs)


def run(watch):
    comparison_table()
    with warnings.catch_warnings(action="ignore"):  # VIP's
        for sequence in sequences():
            time_scan(watch, *sequence)
