"""Measured images: held-out AUC of several observers, as Markdown tables.

    python benchmarks/measured.py [--phantom FOLDER] [--seed N] [--rounds N]

FOLDER holds the FDA's LCD_CT sample scans, as dose_010 and dose_100.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
from scipy.special import ndtr

import markdown_tables
import prewhiten
from markdown_tables import table
from prewhiten.io.sources import read_floats

INSERTS = {
    "14 HU": (94.5, 160.5, 4),
    "7 HU": (94.7, 94.7, 7),
    "5 HU": (160.4, 94.6, 10),
    "3 HU": (160.4, 160.4, 14),
}
row = partial(markdown_tables.row, digits=3)
SIDE = 32
RADIUS = np.hypot(*np.meshgrid(*[np.fft.fftfreq(SIDE)] * 2))
SPECTRA = {
    "White": np.ones_like(RADIUS),
    "CT": (RADIUS + 0.01) * np.exp(-((RADIUS / 0.25) ** 2)) + 1e-4,
    "Smooth CT": (RADIUS + 0.01) * np.exp(-2 * (RADIUS / 0.17) ** 2) + 1e-5,
    "Lumpy": (RADIUS + 0.02) ** -3 + 30,
}


def lcd_ct(diameter):
    return f"cho-lg:width={2 * diameter / 3},mean=remove"


def shapes():
    """A disc as channels expect it, and two signals that they do not."""
    y, x = np.mgrid[:SIDE, :SIDE] - (SIDE - 1) / 2
    return {
        "disc": np.clip(4.5 - np.hypot(y, x), 0, 1),
        "spot off centre": np.exp(-((y - 6) ** 2 + (x + 4) ** 2) / 10),
        "bar": np.exp(-((y - x) ** 2) / 5 - (y + x) ** 2 / 150),
    }


def simulated(rng, rounds):
    """The ideal observer has a d′ of 2, and so an AUC of 0.921. Each template's AUC is exact."""
    names = ["auto", lcd_ct(8), "hotelling", "npw"]
    table(
        "Noise",
        "Signal",
        "Cases",
        "`auto`",
        "`cho-lg`",
        "`hotelling`",
        "`npw`",
        "`auto`, signal given",
    )
    for noise, spectrum in SPECTRA.items():
        for shape, signal in shapes().items():
            if noise == "Smooth CT":  # the filter that smooths the noise blurs the signal too
                signal = np.fft.ifft2(np.fft.fft2(signal) * np.exp(-((RADIUS / 0.17) ** 2))).real
            signal = signal * 2 / np.sqrt(np.mean(np.abs(np.fft.fft2(signal)) ** 2 / spectrum))
            for cases in (10, 100):
                found = []
                for _ in range(rounds):
                    white = np.fft.fft2(rng.normal(size=(2, cases, SIDE, SIDE)))
                    absent, present = np.fft.ifft2(white * np.sqrt(spectrum)).real
                    asked = [{"observer": name} for name in names] + [{"signal": signal}]
                    fits = [
                        prewhiten.fit(absent, present + signal, measured=True, **one)
                        for one in asked
                    ]
                    w = np.stack([one.template for one in fits])
                    variance = np.mean(np.abs(np.fft.fft2(w)) ** 2 * spectrum, axis=(1, 2))
                    found.append(ndtr(np.sum(w * signal, axis=(1, 2)) / np.sqrt(2 * variance)))
                row(noise, shape, f"{cases} + {cases}", *np.mean(found, axis=0).tolist())


def phantom(folder, rng, rounds):
    """LCD_CT's recipe: regions of side 29, and the mean over random halves of the 10 + 10 scans."""
    table("Dose", "Insert", "`auto`", "`cho-lg`, as in LCD_CT", "`hotelling`")
    means = []
    for dose in ("dose_100", "dose_010"):
        scans = [
            read_floats(folder / dose / f"signal_{one}", "")[1] for one in ("absent", "present")
        ]
        for insert, (y, x, diameter) in INSERTS.items():
            roi = tuple(slice(round(middle) - 14, round(middle) + 15) for middle in (y, x))
            names, found = ["auto", lcd_ct(diameter), "hotelling"], []
            for _ in range(rounds):
                order = rng.permutation(10)
                cases = (one[order] for one in scans)
                results = prewhiten.evaluate(*cases, measured=True, observer=names, roi=roi).results
                found.append([one.auc for one in results])
            means.append(np.mean(found, axis=0))
            row(f"{int(dose[-3:])}%", insert, *means[-1].tolist())
    row("Both", "All", *np.mean(means, axis=0).tolist())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--phantom", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=20)
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    if options.phantom:
        phantom(options.phantom, rng, options.rounds)
    else:
        simulated(rng, options.rounds)


if __name__ == "__main__":
    main()
