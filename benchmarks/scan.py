"""`scan` beside VIP on the beta Pictoris sequence, as Markdown tables.

    python benchmarks/scan.py FOLDER [detectability] [calibration]

FOLDER holds naco_betapic_cube.fits, _pa.fits and _psf.fits from the VIP_extras repository. The
comparisons need the `peers` extra.
"""

import argparse
import warnings
from itertools import product
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from astropy.io import fits
from scipy import ndimage

import prewhiten
from markdown_tables import row, table
from speed.scripts.scan import FWHM, annular_pca

STAR = 51, 51
RADII = (8, 12, 17, 23, 30, 37)
DISTANCE = np.hypot(*(np.indices((101, 101)) - 51))
STRENGTH = 4  # of a fake, in our errors: near the limit, where it matters


class Study:
    """The sequence less its planet, and twelve copies with three fakes each."""

    def __init__(self, clean, psf, angles, strength=STRENGTH):
        self.clean, self.psf, self.angles = clean, psf, angles
        self.plain = self.scan(clean)
        self.fakes = []
        for turn, first in product(range(6), (0, 1)):
            self.fakes.append([])
            for k in range(first, len(RADII), 2):
                place = 51 + 51j + RADII[k] * np.exp(1j * (turn * np.pi / 3 + 2.1 * k))
                noise = np.nanmedian(self.plain.error[np.abs(DISTANCE - RADII[k]) < 1])
                self.fakes[-1].append((place.imag, place.real, strength * noise))
        self.cubes = [
            prewhiten.inject(clean, psf, one, angles=angles, center=STAR) for one in self.fakes
        ]

    def scan(self, cube, psf=None):
        return prewhiten.scan(
            cube, self.psf if psf is None else psf, angles=self.angles, center=STAR
        )

    def detectability(self, plain, maps):
        """At each radius, the mean rise at the fakes over the ring's spread without them."""
        rises = {radius: [] for radius in RADII}
        for fakes, risen in zip(self.fakes, maps, strict=False):
            for y, x, _ in fakes:
                radius = round(np.hypot(y - 51, x - 51))
                spread = plain[np.abs(DISTANCE - radius) < FWHM / 2].std()
                rises[radius].append(ndimage.map_coordinates(risen - plain, [[y], [x]])[0] / spread)
        return [max(float(np.mean(one)), 1e-3) for one in rises.values()]


def pca_image(cube, angles, *settings):
    image = annular_pca(cube[:, 2:, 2:], angles, *settings)  # with the star in the middle
    return np.pad(np.nan_to_num(image), ((2, 0), (2, 0)))


def pca_detectability(study, settings, bands, count=None):
    """For each band-pass filter of the final image."""
    images = [
        pca_image(one, study.angles, *settings) for one in (study.clean, *study.cubes[:count])
    ]
    found = {}
    for narrow, wide in bands:
        plain, *maps = (
            ndimage.gaussian_filter(m, narrow) - ndimage.gaussian_filter(m, wide) for m in images
        )
        found[narrow, wide] = study.detectability(plain, maps)
    return found


def detectability(clean, psf, angles):
    """VIP is tuned on negated angles, as we were, and both are judged on the true ones."""
    tuning, merits = Study(clean, psf, -angles), {}
    bands = [*product((0.5, 0.8, 1.1, 1.4), (1.5, 2, 3))]
    for settings in product((1.5, 2.5, 4), (6, 12, 20), (0.15, 0.35, 0.6)):
        for band, found in pca_detectability(tuning, settings, bands, 6).items():
            merits[settings, band] = geometric_mean(found)
    settings, band = max(merits, key=merits.get)
    print(f"VIP's high-pass, components and rotation: {settings}; its band-pass: {band}")

    table("Fakes", "Method", *RADII, "Geometric mean", "Ratio")
    squares, models = np.sum(np.mgrid[-19:20, -19:20] ** 2, axis=0), {"`scan`": psf}
    for name, width in {"a Gaussian PSF": FWHM, "a Gaussian 20% too wide": 1.2 * FWHM}.items():
        models[f"`scan`, with {name}"] = 0.5 ** (4 * squares / width**2)
    for strength in (STRENGTH, 2):
        study = Study(clean, psf, angles, strength)
        theirs = pca_detectability(study, settings, [band])[band]
        results = {"VIP's annular PCA": theirs}
        for name, model in models.items():
            plain, *maps = (study.scan(one, model).snr for one in (clean, *study.cubes))
            results[name] = study.detectability(plain, maps)
        for name, found in results.items():
            mean = geometric_mean(found)
            row(f"{strength} errors", name, *found, mean, mean / geometric_mean(theirs))


def calibration(clean, psf, angles):
    study = Study(clean, psf, angles, 8)
    spreads = [study.plain.snr[np.abs(DISTANCE - r) < FWHM / 2].std() for r in range(12, 48)]
    pulls = []
    for fakes, cube in zip(study.fakes, study.cubes, strict=True):
        found = study.scan(cube).candidates
        for y, x, flux in fakes:
            one = found[np.argmin([np.hypot(c.row - y, c.column - x) for c in found])]
            misses = one.flux - flux, one.row - y, one.column - x
            pulls.append(np.divide(misses, (one.flux_error, *[one.position_error] * 2)))
    curve, shares = study.plain.contrast, []
    for radius in RADII:
        (at,), rises = np.flatnonzero(curve.separation == radius), []
        for y, x in np.array([(0, 1), (1, 0), (0, -1), (-1, 0)]) * radius + 51:
            cube = prewhiten.inject(clean, psf, (y, x, curve.limit[at]), angles=angles, center=STAR)
            rises.append((study.scan(cube).snr - study.plain.snr)[y, x])
        shares.append(np.mean(rises) / curve.threshold[at])
    table("Check", "Result")
    row("Spread of S/N on rings, with no source", f"{min(spreads):.2f} to {max(spreads):.2f}")
    for name, one in zip(("Flux", "Row", "Column"), np.transpose(pulls), strict=True):
        row(f"{name}: miss over stated error", f"{one.mean():+.2f} ± {one.std():.2f}")
    row(
        "S/N of a fake on the contrast curve, over its threshold",
        f"{min(shares):.2f} to {max(shares):.2f}",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=["detectability", "calibration"])
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    cube, psf, angles = (
        fits.getdata(options.folder / f"naco_betapic_{name}.fits").astype(float)
        for name in ("cube", "psf", "pa")
    )
    angles = angles.ravel()
    planet = prewhiten.scan(cube, psf, angles=angles, center=STAR).candidates[0]
    clean = prewhiten.inject(
        cube, psf, (planet.row, planet.column, -planet.flux), angles=angles, center=STAR
    )
    parts = {
        "detectability": lambda: detectability(clean, psf, angles),
        "calibration": lambda: calibration(clean, psf, angles),
    }
    for part in options.parts:
        parts[part]()


if __name__ == "__main__":
    main()
