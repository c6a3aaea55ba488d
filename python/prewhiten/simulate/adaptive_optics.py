"""Ensembles of adaptive-optics image sequences, with and without a planet."""

import math
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from prewhiten.arrays import Floats, shape_text
from prewhiten.errors import InputError
from prewhiten.parallel import single_threaded_blas, thread_count
from prewhiten.progress import track
from prewhiten.simulate.camera import Camera
from prewhiten.simulate.settings import AoSettings, scenario_settings
from prewhiten.simulate.telescope import Pupil, star_electrons
from prewhiten.simulate.wavefronts import Wavefronts

__all__ = ["AoEnsembles", "ao"]

FAR_FIELD_SAMPLES = 110_000  # computed at once: enough to hide Python's overhead, yet in cache
BATCHES_PER_THREAD = 32  # each is a task for the pool and a step of the progress bar


class AoEnsembles(NamedTuple):
    """Noiseless expected photo-electrons, each of shape (sequences, frames, rows, columns)."""

    absent: Floats
    present: Floats


def ao(
    scenario: str = "settling",
    *,
    sequences: int = 512,
    seed: int = 0,
    threads: int | None = None,
    **settings: Any,
) -> AoEnsembles:
    """Simulate a star, and the same star with a planet, through turbulence and adaptive optics.

    Parameters
    ----------
    scenario : str
        A key of `SCENARIOS`: ``"paper"``, ``"steady"`` or ``"settling"``.
    sequences : int
        How many independent atmospheres to draw.
    seed : int
        Sequence ``l`` depends on ``(seed, l)`` and the settings, and on nothing else.
    threads : int, optional
        One for each core by default.
    **settings
        Fields of `AoSettings` that replace the scenario's.

    Returns
    -------
    absent, present : float64 arrays of shape (sequences, frames, rows, columns)
        Noiseless expected photo-electrons. ``present[l]`` is ``absent[l]`` plus the planet, seen
        through the same atmosphere.

    Examples
    --------
    >>> absent, present = ao("steady", sequences=2, frames=5, planet_offset=(3.5, -8))
    >>> present.shape
    (2, 5, 64, 64)
    """
    chosen = scenario_settings(scenario, **settings)
    sequences = _whole_number("sequences", sequences, least=1)
    seed = _whole_number("seed", seed, least=0)
    threads = thread_count(threads)
    absent, present = _allocate((sequences, chosen.frames, chosen.image_size, chosen.image_size))

    with single_threaded_blas(), ThreadPoolExecutor(threads) as pool:
        simulator = _Simulator(chosen)

        def fill(batch: range) -> None:
            for index in batch:
                if simulator.stopped.is_set():
                    return
                rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(index,)))
                simulator.expose(rng, absent[index], present[index])

        count = min(sequences, BATCHES_PER_THREAD * threads)
        batches = [
            range(k * sequences // count, (k + 1) * sequences // count) for k in range(count)
        ]
        try:
            for _ in track(pool.map(fill, batches), "Simulating", count):
                pass
        finally:
            simulator.stopped.set()  # after Ctrl-C, the pool would wait for whole sequences
    return AoEnsembles(absent, present)


class _Simulator:
    """Everything that sequences have in common. Threads share one."""

    def __init__(self, settings: AoSettings) -> None:
        pupil = Pupil(settings)
        self._wavefronts = Wavefronts(settings, pupil)
        self._camera = Camera(settings, pupil)
        self._steps_at_once = max(1, FAR_FIELD_SAMPLES // self._camera.side**2)
        self._planet_ratio = math.pow(10, -0.4 * settings.contrast)
        self.stopped = threading.Event()

        # An exposure is a snapshot from each loop step that it covers, weighted by the overlap.
        self._steps_per_frame = settings.steps_per_frame
        covered = np.arange(math.ceil(settings.steps_per_exposure))
        overlaps = np.minimum(settings.steps_per_exposure - covered, 1)
        self._electrons = star_electrons(pupil.area, settings) * overlaps / overlaps.sum()
        starts = np.arange(settings.frames) * settings.steps_per_frame
        self._steps = np.add.outer(starts, covered).ravel()

    def expose(self, rng: np.random.Generator, absent: Floats, present: Floats) -> None:
        """Draw an atmosphere, and fill two zeroed arrays of shape (frames, rows, columns)."""
        atmosphere = self._wavefronts.draw(rng)
        for first in range(0, len(self._steps), self._steps_at_once):
            if self.stopped.is_set():
                return
            steps = self._steps[first : first + self._steps_at_once]
            images = self._camera.images(*self._wavefronts.screens(atmosphere, steps))
            # Double precision from here: a planet may be fainter than the star's last float32 bit.
            for step, (star, planet) in zip(steps, images.astype(np.float64), strict=True):
                frame, place = divmod(step, self._steps_per_frame)
                absent[frame] += self._electrons[place] * star
                present[frame] += self._electrons[place] * self._planet_ratio * planet
        present += absent


def _whole_number(name: str, value: object, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} is {value!r}; give a whole number, {least} or more.")
    return int(value)


def _allocate(shape: tuple[int, ...]) -> tuple[Floats, Floats]:
    """Two zeroed ensembles. The system would promise more memory than it has, so ask first."""
    needed = 2 * math.prod(shape) * np.dtype(np.float64).itemsize
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if needed > installed:
        raise InputError(
            f"Two ensembles of {shape_text(shape)} need {needed // 2**20:,} MiB, and this machine "
            f"has {installed // 2**20:,} MiB; lower sequences, frames or image_size."
        )
    return np.zeros(shape), np.zeros(shape)
