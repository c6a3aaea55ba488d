"""The simulator against a closed HCIPy loop. Run with `-m peers -s` to see the figures."""

import numpy as np
import pytest

from prewhiten.simulate import SCENARIOS, ao

pytestmark = pytest.mark.peers

OUTER_SCALE = 25.0  # m; HCIPy's finite screens cannot hold Kolmogorov's tip and tilt
COMMON = {"outer_scale": OUTER_SCALE, "scintillation": False}
RINGS = [(2, 4), (4, 8), (8, 12), (12, 15), (15, 23)]  # λ/D


@pytest.fixture(scope="module", params=["geometric", "diffractive"])
def sensor(request):
    return request.param


@pytest.fixture(scope="module")
def loop(sensor):
    from hcipy_loop import ClosedLoop

    return ClosedLoop(diffractive=sensor == "diffractive")


@pytest.fixture(scope="module")
def perfect():
    return ao(sequences=1, frames=1, r0=np.inf).absent[0, 0]


def ring_means(image):
    radius = np.hypot(*(np.indices(image.shape) - 32)) / 2
    return np.array([image[(inner <= radius) & (radius < outer)].mean() for inner, outer in RINGS])


def compare(label, ours, theirs):
    """Ratios of the Strehl ratio and of the halo, for images scaled to a perfect peak of 1."""
    halo = ring_means(ours) / ring_means(theirs)
    print(f"\n{label}: Strehl {ours[32, 32]:.3f}, HCIPy {theirs[32, 32]:.3f}; halo {halo.round(2)}")
    return ours[32, 32] / theirs[32, 32], halo


# The simulator's sensor is geometric. Real spots spill into their neighbours' cells, which adds
# error, so a diffractive loop should be somewhat worse.
STREHL_RATIO = {
    "geometric": pytest.approx(1, abs=0.03),
    "diffractive": pytest.approx(1.08, abs=0.08),
}
HALO_RATIO = {"geometric": pytest.approx(1, abs=0.2), "diffractive": pytest.approx(0.85, abs=0.2)}


def test_diffraction_pattern(loop, perfect):
    theirs = loop.image(loop.starlight)
    _, halo = compare("no turbulence", perfect / perfect.max(), theirs / theirs.max())
    assert halo == pytest.approx(1, abs=0.04)
    assert perfect.max() / perfect.sum() == pytest.approx(theirs.max() / theirs.sum(), rel=0.02)


def test_steady_loop(loop, sensor, perfect):
    runs = [loop.run(SCENARIOS["steady"].r0, OUTER_SCALE, [30], seed)[0] for seed in range(24)]
    theirs = np.mean(runs, axis=0) / loop.image(loop.starlight).max()
    ours = ao("steady", sequences=512, frames=1, **COMMON).absent.mean(axis=(0, 1)) / perfect.max()

    strehl, halo = compare(f"steady, {sensor}", ours, theirs)
    assert strehl == STREHL_RATIO[sensor]
    assert halo == HALO_RATIO[sensor]


def test_settling_loop(loop, sensor, perfect):
    runs = [loop.run(SCENARIOS["settling"].r0, OUTER_SCALE, range(25), seed) for seed in range(32)]
    theirs = np.mean(runs, axis=0) / loop.image(loop.starlight).max()
    ours = ao("settling", sequences=256, **COMMON).absent.mean(axis=0) / perfect.max()

    compare(f"settling, {sensor}, all frames", ours.mean(axis=0), theirs.mean(axis=0))
    for frame in (0, 5):
        _, halo = compare(f"settling, {sensor}, frame {frame}", ours[frame], theirs[frame])
        assert halo == pytest.approx(1, abs=0.2)
    strehl, halo = compare(f"settling, {sensor}, frame 24", ours[24], theirs[24])
    assert strehl == STREHL_RATIO[sensor]
    assert halo == HALO_RATIO[sensor]
    # A loop one step early or late would differ by 0.15 or more.
    assert ours[:, 32, 32] == pytest.approx(theirs[:, 32, 32], abs=0.09)
