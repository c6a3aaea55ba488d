"""`fuse` from 16-bit GeoTIFFs to one, against GDAL's Brovey pansharpening with cubic resampling."""

from functools import partial
from pathlib import Path

import numpy as np

import prewhiten
from fusion_peers import pansharpening_vrt, save
from speed.inputs import describe
from speed.processes import command, script
from speed.scripts.fuse import translate
from speed.timing import comparison_table

RATIO = 2
SIDES = (250, 1502, 7002)  # of the fine image


def write_scene(side):
    """The simulator's scene, mirrored over and over."""
    coarse, fine, _ = prewhiten.simulate.scene(ratio=RATIO)
    for name, image, pixel in (("coarse.tif", coarse, RATIO), ("fine.tif", fine[None], 1)):
        margin = (0, side // pixel - image.shape[1])
        counts = image.clip(1).astype(np.uint16)
        save(name, np.pad(counts, [(0, 0), margin, margin], "symmetric"), pixel)


def run(watch):
    comparison_table()
    sources = [Path(name).resolve() for name in ("coarse.tif", "fine.tif")]
    Path("brovey.vrt").write_text(pansharpening_vrt(*sources, [1 / 3] * 3, "Cubic", watch.threads))
    for side in SIDES:
        write_scene(side)
        size = describe((3, side, side))
        ours = partial(prewhiten.fuse, *sources, "fused.tif", threads=watch.threads)
        theirs = partial(translate, "brovey.vrt", "brovey.tif")
        watch.compare("`fuse`", size, ours, "GDAL, through rasterio", theirs)
        ours = command(f"fuse coarse.tif fine.tif --threads {watch.threads} -o fused.tif")
        watch.compare(
            "`prewhiten fuse`", size, ours, "As a script", script("fuse brovey.vrt b.tif")
        )
