"""The figures of quality in docs/fusion.md.

    python benchmarks/fusion.py quality DATA/landsat8     Wald's protocol, against other methods
    python benchmarks/fusion.py gaps DATA/landsat8        nodata, seams and site weights
    python benchmarks/fusion.py picture docs/fusion.png

The defaults were set on the western half of the Landsat scene, so the eastern half is reported.
"""

import argparse
import time
from itertools import islice, product
from pathlib import Path

import numpy as np

import fusion_peers as peers
import prewhiten
from prewhiten.io.raster import open_raster

DARK_LEVEL = 5000  # Landsat 8's level 1 counts at zero radiance
PARTS = {
    "east": np.s_[:600, 312:624],
    "west": np.s_[:600, :312],
    "all": np.s_[:600, :624],
    "clear": np.s_[480:600, 312:624],  # the part of the east with no cloud
}
BORDER = 8
GAIN = 0.3


def landsat(folder):
    bands = [open_raster(folder / f"l8_B{band}.tif").read()[0] for band in (2, 3, 4, 5, 8)]
    return np.stack(bands[:4]), bands[4]


def wald(folder, part):
    """The 30 m bands as the truth, and the 15 m band degraded to their grid."""
    bands, pan = landsat(folder)
    pan = peers.degrade(pan, 2, GAIN, 1)
    return bands[:, *PARTS[part]] - DARK_LEVEL, pan[PARTS[part]] - DARK_LEVEL


def inner(image):
    return image[..., BORDER:-BORDER, BORDER:-BORDER]


def ergas(fused, truth, ratio, where=True):
    squares = np.mean(inner(fused - truth) ** 2, axis=(1, 2), where=where)
    return 100 / ratio * np.sqrt(np.mean(squares / inner(truth).mean(axis=(1, 2)) ** 2))


def spectral_angle(fused, truth):
    one, other = (inner(image) / np.linalg.norm(inner(image), axis=0) for image in (fused, truth))
    return np.degrees(np.arccos((one * other).sum(axis=0).clip(-1, 1))).mean()


def best_peers(coarse, fine, truth, ratio, gain):
    """Each peer's ERGAS at whichever of its settings comes closest to the truth."""
    offset = ratio // 2
    pair = coarse, fine, ratio, offset
    brovey = [
        peers.gdal_brovey(*pair, peers.brovey_weights(*pair, gain, nonnegative), resampling)
        for nonnegative, resampling in product((False, True), ("Cubic", "Lanczos"))
    ]
    pyramids = [peers.mtf_glp(*pair, gain, way) for way in ("modulation", "regression", "spread")]
    projected = (
        step
        for start in pyramids
        for step in islice(peers.back_projections(start, coarse, ratio, offset, gain), 20)
    )
    methods = [peers.enlarge(coarse, ratio, offset)], brovey, pyramids, projected
    return [min(ergas(fused, truth, ratio) for fused in trials) for trials in methods]


def quality(arguments):
    truth, pan = wald(arguments.path, arguments.part)
    print("| Ratio | Test | Splines | Brovey | MTF-GLP | Back-projected | `fuse` | Below Brovey "
          "| Below MTF-GLP | SAM |")  # fmt: skip
    tests = {  # the true gain, the gain that fuse is told, and the noise's deviation
        "clean": (GAIN, None, lambda image: 0),
        "clean, told 0.3": (GAIN, GAIN, lambda image: 0),
        "gain 0.15, told 0.3": (0.15, GAIN, lambda image: 0),
        "gain 0.45, told 0.3": (0.45, GAIN, lambda image: 0),
        "SNR 30": (GAIN, None, lambda image: image.mean(axis=(-2, -1), keepdims=True) / 30),
        "SNR 30 dB": (GAIN, None, lambda image: image.std(axis=(-2, -1), keepdims=True) / 10**1.5),
    }
    for ratio, (test, (gain, told, noise)) in product(arguments.ratios, tests.items()):
        rng = np.random.default_rng(0)
        coarse = peers.degrade(truth, ratio, gain, ratio // 2)
        coarse, fine = (rng.normal(image, noise(image)) for image in (coarse, pan))
        fused = prewhiten.fuse(coarse, fine, blur=told, offset=ratio // 2, threads=1).image
        ours, theirs = ergas(fused, truth, ratio), best_peers(coarse, fine, truth, ratio, GAIN)
        cells = [f"{value:.2f}" for value in (*theirs, ours)]
        cells += [f"{1 - ours / peer:.1%}" for peer in theirs[1:3]]
        print(f"| {ratio} | {test} | {' | '.join(cells)} | {spectral_angle(fused, truth):.2f}° |")


def gaps(arguments):
    from scipy import ndimage

    truth, pan = wald(arguments.path, arguments.part)
    coarse = peers.degrade(truth, 2, GAIN, 1)
    rows, columns = np.indices(pan.shape)
    missing = (columns < 40 + rows / 4) | (np.hypot(rows % 100 - 50, columns % 150 - 90) < 12)
    near = inner(ndimage.binary_dilation(missing, iterations=6) & ~missing)
    holed = np.where(missing[1::2, 1::2], np.nan, coarse), np.where(missing, np.nan, pan)
    trials = {
        "no gaps": ((coarse, pan), {}),
        "site weights from edges": ((coarse, pan), {"site_weights": "edges"}),
        "gaps filled": (holed, {}),
        "exact gaps": (holed, {"exact_gaps": True}),
    }
    near &= inner(np.isfinite(prewhiten.fuse(*holed, offset=1).image[0]))
    for name, (images, settings) in trials.items():
        start = time.process_time()
        fused = prewhiten.fuse(*images, offset=1, threads=1, **settings)
        seconds, known = time.process_time() - start, inner(np.isfinite(fused.image))
        print(
            f"{name}: ERGAS {ergas(fused.image, truth, 2, known):.3f}, within 6 pixels of the gaps "
            f"{ergas(fused.image, truth, 2, near):.3f}, {seconds:.1f} s",
            *fused.notes,
        )
    bands, pan = landsat(arguments.path)
    large, small = (prewhiten.fuse(bands, pan, offset=1, memory=size) for size in ("2G", "8M"))
    print(
        f"{large.summary['tiles']} tiles and {small.summary['tiles']} differ by at most "
        f"{np.abs(large.image - small.image).max():.2f} counts"
    )


def picture(arguments):
    from matplotlib.figure import Figure

    coarse, fine, truth = prewhiten.simulate.scene()
    fused = prewhiten.fuse(coarse, fine).image
    for name, image in {"splines": peers.enlarge(coarse, 4, 2), "fused": fused}.items():
        print(f"{name}: RMS error {np.std(image - truth):.0f}")
    panels = {"coarse": coarse, "fine": np.stack([fine] * 3), "fused": fused, "truth": truth}
    figure = Figure((8, 2.25), layout="constrained")
    for axes, (name, image) in zip(figure.subplots(1, 4), panels.items(), strict=True):
        side = image.shape[1] // 4
        shown = np.moveaxis(image[:, :side, :side] / 2200, 0, -1).clip(0, 1)
        axes.imshow(shown, interpolation="nearest")
        axes.set(title=name, xticks=[], yticks=[])
    figure.savefig(arguments.path, dpi=90)


if __name__ == "__main__":
    studies = {study.__name__: study for study in (quality, gaps, picture)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("study", choices=studies)
    parser.add_argument("path", type=Path)
    parser.add_argument("--part", choices=PARTS, default="east")
    parser.add_argument("--ratios", type=int, nargs="+", default=[2, 4])
    arguments = parser.parse_args()
    studies[arguments.study](arguments)
