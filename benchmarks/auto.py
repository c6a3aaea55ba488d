"""Compare `auto` with `hotelling` on noiseless ensembles, and print Markdown tables.

    python benchmarks/auto.py [ao] [screens] [hcipy] [modes] [--threads N]

Every d′ is for sequences that no fit saw, and no seed here was used in tuning `auto`.
"""

import argparse
from functools import partial
from itertools import product
from statistics import geometric_mean

import numpy as np

import prewhiten
from prewhiten import simulate

READ_NOISE = 1.0
SEED = 9000
TEST_CASES = 512
PLANETS = ((2, 5), (-7, 3), (0, -10))  # rows and columns from the star, in the smaller images
CONTRAST = 1e-4


def d_prime(template, absent, present):
    """In closed form: the noiseless scores' variance, plus that of read and photon noise."""
    scores = [np.tensordot(cases, template, template.ndim) for cases in (absent, present)]
    counts = (absent.mean(axis=0) + present.mean(axis=0)) / 2
    noise = np.sum(template**2 * (READ_NOISE**2 + counts))
    spread = np.sqrt((scores[0].var(ddof=1) + scores[1].var(ddof=1)) / 2 + noise)
    return (scores[1].mean() - scores[0].mean()) / spread


def gain(absent, present, cases, threads):
    """Train on the first `cases` and test on the last."""
    fit = partial(prewhiten.fit, absent[:cases], present[:cases], read_noise=READ_NOISE)
    test = absent[-TEST_CASES:], present[-TEST_CASES:]
    plain, auto = (fit(observer=name, threads=threads) for name in ("hotelling", "auto"))
    return d_prime(auto.template, *test) / d_prime(plain.template, *test)


def print_gains(gains):
    for (label, cases, light), found in gains.items():
        each = ", ".join(f"{one:.2f}" for one in found)
        print(f"| {label} | {cases} | {light} | {each} | {geometric_mean(found):.2f} |", flush=True)


def ao(threads):
    for scenario in ("steady", "settling"):
        gains = {}
        for number, planet in enumerate(((0, 10), (10, 8), (-5, 3))):
            absent, present = simulate.ao(
                scenario, sequences=512 + TEST_CASES, seed=SEED + number, planet_offset=planet
            )
            for light in ("as given", "x 100"):
                for cases in (512, 128):
                    found = gain(absent, present, cases, threads)
                    gains.setdefault((f"`{scenario}`", cases, light), []).append(found)
                absent *= 100
                present *= 100
        print_gains(gains)


def compare_planets(label, star, planets, sizes, threads):
    """`star` and each of `planets` are the shares of the light in each pixel."""
    gains = {}
    for cases, photons, planet in product(sizes, (1e5, 1e7), planets):
        found = gain(photons * star, photons * (star + CONTRAST * planet), cases, threads)
        gains.setdefault((label, cases, f"{photons:.0e}".replace("+0", "")), []).append(found)
    print_gains(gains)


def screen_images(rng, cases, frames, memory, side=48, corrected=5, radians=0.6):
    """Kolmogorov screens whose low orders are damped. Each keeps `memory` of the one before."""
    pupil = np.hypot(*np.mgrid[:side, :side] - (side - 1) / 2) < side / 4
    cycles = np.hypot(*np.meshgrid(*[np.fft.fftfreq(side, 2 / side)] * 2))  # across the pupil
    amplitude = (cycles**2 + 0.25) ** (-11 / 12) * np.minimum(cycles / corrected, 1) ** 2
    amplitude *= radians / np.linalg.norm(amplitude)
    images, phase = np.empty((cases, frames, side, side)), 0
    for frame in range(frames):
        white = np.fft.fft2(rng.standard_normal((cases, side, side)))
        kept = memory if frame else 0
        phase = kept * phase + np.sqrt(1 - kept**2) * side * np.fft.ifft2(white * amplitude).real
        images[:, frame] = np.abs(np.fft.fft2(pupil * np.exp(1j * phase))) ** 2
    return np.fft.fftshift(images, axes=(2, 3)) / (pupil.sum() * side**2)


def screens(threads):
    rng = np.random.default_rng(SEED)
    for kind, memory in (("independent", 0), ("AR(1)", 0.9)):
        star = screen_images(rng, 256 + TEST_CASES, 10, memory)
        planets = [np.roll(star, offset, axis=(2, 3)) for offset in PLANETS]
        for field, part in (("whole field", slice(None)), ("cropped", slice(8, 40))):
            first, *others = (images[..., part, part] for images in (star, *planets))
            compare_planets(f"Screens, {kind}, {field}", first, others, (256, 64), threads)


def hcipy_images(cases, frames=5):
    """A 2 m telescope at 700 nm, with 13 x 13 actuators in a settled loop; 2 ms a frame."""
    import hcipy

    diameter, wavelength, settling_steps = 2.0, 700e-9, 6
    grid = hcipy.make_pupil_grid(64, diameter)
    outline = hcipy.make_obstructed_circular_aperture(diameter, 0.2, 4, 0.02)
    aperture = hcipy.evaluate_supersampled(outline, grid, 4)
    modes = hcipy.make_gaussian_influence_functions(grid, 13, diameter / 12, 0.3)
    mirror = hcipy.DeformableMirror(modes)
    influences = modes.transformation_matrix.toarray() * np.asarray(aperture)[:, None]
    fitting = hcipy.inverse_tikhonov(influences, 1e-3)
    focal_grid = hcipy.make_focal_grid(2, 8, spatial_resolution=wavelength / diameter)
    lens = hcipy.FraunhoferPropagator(grid, focal_grid)
    strength = hcipy.Cn_squared_from_fried_parameter(0.15, 500e-9)
    tilts = [
        np.pi * (row * grid.y + column * grid.x) / diameter for row, column in ((0, 0), *PLANETS)
    ]
    fields = [aperture * np.exp(1j * tilt) for tilt in tilts]
    power = hcipy.Wavefront(aperture, wavelength).total_power

    images = np.empty((len(fields), cases, frames, 32, 32))
    for case in range(cases):
        wind = np.array([10.0, 0.0])
        layer = hcipy.FiniteAtmosphericLayer(grid, strength, 25.0, wind, seed=SEED + case)
        mirror.flatten()
        for step in range(-settling_steps, 2 * frames - 1):
            layer.evolve_until((step + settling_steps) * 1e-3)
            phase = layer.phase_for(wavelength) + mirror.phase_for(wavelength)
            if step >= 0 and step % 2 == 0:
                for source, field in zip(images, fields, strict=True):
                    seen = lens(hcipy.Wavefront(field * np.exp(1j * phase), wavelength))
                    source[case, step // 2] = seen.power.shaped / power
            loop_gain = 1.0 if step == -settling_steps else 0.4  # a full step skips the transient
            error = np.asarray(phase * aperture) * wavelength / (4 * np.pi)
            mirror.actuators = mirror.actuators - loop_gain * (fitting @ error)
    return images


def hcipy(threads):
    star, *planets = hcipy_images(256 + TEST_CASES)
    compare_planets("HCIPy", star, planets, (256, 64), threads)


def modes(threads, repeats=25):
    """Variability in random modes, which has no structure for `auto` to find."""
    rng, shape = np.random.default_rng(SEED), (3, 10, 10)
    signal = np.exp(-np.sum((np.indices(shape)[1:] - 4.0) ** 2, axis=0) / 8)
    print(
        "\n| Cases | Fits | Kept `hotelling` | Over 3% worse | Least gain |\n|---|---|---|---|---|"
    )
    for cases in (16, 32, 64, 128):
        gains = []
        for share, _ in product((0.5, 0.9, 1.5, 3), range(repeats)):
            count, mean = int(share * cases), 1e4 * 10 ** rng.uniform(-1, 0, shape)
            patterns = 0.1 * mean * rng.standard_normal((count, *shape)) / np.sqrt(count)
            absent = mean + np.tensordot(
                rng.standard_normal((cases + TEST_CASES, count)), patterns, 1
            )
            gains.append(gain(absent, absent + signal, cases, threads))
        kept, worse = np.sum(np.equal(gains, 1)), np.sum(np.less(gains, 0.97))
        print(f"| {cases} | {len(gains)} | {kept} | {worse} | {min(gains):.2f} |", flush=True)


def main():
    parts = {part.__name__: part for part in (ao, screens, hcipy, modes)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default all")
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()!r}")

    chosen = [name for name in parts if name in (options.parts or parts)]
    if chosen[0] != "modes":
        print("| Speckle | Training cases | Light | Gain for each planet | Geometric mean |")
        print("|---|---|---|---|---|")
    for name in chosen:
        parts[name](options.threads)


if __name__ == "__main__":
    main()
