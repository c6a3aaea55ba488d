"""Simulated cases of any size and type, and files of them."""

from functools import cache
from pathlib import Path

import numpy as np
from astropy.io import fits
from scipy import ndimage

from prewhiten import simulate

READ_NOISE = 1.0
PAPER = (512, 25, 64, 64)
_PEAK_COUNT = 30_000  # of 16-bit cases, which the simulator's faint halo would leave mostly zero


def describe(shape, dtype=None):
    sides = " x ".join(f"{side:,}" for side in shape)
    return f"{sides}, {np.dtype(dtype).name}" if dtype else sides


@cache
def _paper():
    return simulate.ao()


def speckle(shape, dtype=np.float64):
    """Noiseless absent and present sequences, cut about the star. No two cases are alike."""
    cases, frames, rows, columns = shape
    if cases <= PAPER[0] and frames == PAPER[1]:
        classes = _paper()
    else:
        classes = simulate.ao(sequences=cases, frames=frames, planet_offset=(0, 4))
    top, left = (64 - rows) // 2, (64 - columns) // 2
    classes = [one[:cases, :, top : top + rows, left : left + columns] for one in classes]
    if np.dtype(dtype).kind in "iu":
        gain = _PEAK_COUNT / classes[1].max()
        classes = [np.rint(gain * one) for one in classes]
    return [np.ascontiguousarray(one, dtype) for one in classes]


def measured(shape, dtype=np.float64):
    """Absent and present cases of correlated noise, with a faint spot in the middle."""
    noise = np.random.default_rng(0).standard_normal((2, *shape), np.float32)
    noise += 3 * ndimage.uniform_filter(noise, 3, axes=(-2, -1))
    y, x = (np.arange(side) - (side - 1) / 2 for side in shape[-2:])
    noise[1] += np.exp(-(y[:, None] ** 2 + x**2) / 18)
    return list(noise.astype(dtype))


def save(name, cases, form):
    """Write `cases` as `form`: a suffix, or "folder of" one. Return the path."""
    suffix = form.removeprefix("folder of ")
    write = {".npy": np.save, ".fits": lambda *given: fits.writeto(*given, overwrite=True)}[suffix]
    if suffix == form:
        write(name + suffix, cases)
        return name + suffix
    Path(name).mkdir()
    for index, case in enumerate(cases):
        write(f"{name}/{index:05}{suffix}", case)
    return name


def save_classes(classes, form=".npy"):
    """Write both classes, and return their paths as two words of a command."""
    named = zip(("absent", "present"), classes, strict=True)
    return " ".join(save(name, cases, form) for name, cases in named)
