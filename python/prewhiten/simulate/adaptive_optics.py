"""Ensembles of adaptive-optics image sequences, with and without a planet."""

import math
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from prewhiten.arrays import Floats, shape_text
from prewhiten.errors import InputError, whole_number
from prewhiten.native import Engine
from prewhiten.parallel import Communicator, Job, Task, Team, single_threaded_blas, with_team
from prewhiten.parallel.memory import available_memory, size_text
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
    comm: Communicator | None = None,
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
    comm : mpi4py communicator, optional
        Every rank calls `ao`. Rank 0 gets the sequences, and the others get none.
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

    def program(team: Team) -> AoEnsembles:
        chosen = scenario_settings(scenario, **settings)
        count, entropy = whole_number("sequences", sequences, 1), whole_number("seed", seed, 0)
        ensembles = AoEnsembles(
            *_allocate((count, chosen.frames, chosen.image_size, chosen.image_size))
        )
        if team.ranks == 1:
            _fill(team.engine, chosen, entropy, range(count), ensembles)
            return ensembles
        runs = team.cut(count, 2 * ensembles.absent[0].nbytes)

        def collect(index: int, found: AoEnsembles) -> None:
            ensembles.absent[runs[index]], ensembles.present[runs[index]] = found

        tasks = [Task([], (chosen, entropy, range(count)[run])) for run in runs]
        team.run(Job("Simulating", _simulate, tasks, collect))
        return ensembles

    def none_of(ensembles: AoEnsembles) -> AoEnsembles:
        return AoEnsembles(*(cases[:0] for cases in ensembles))

    return with_team(program, comm, threads=threads, for_workers=none_of)


def _simulate(
    engine: Engine, _total: Floats, _parts: object, settings: AoSettings, seed: int, numbers: range
) -> AoEnsembles:
    shape = (len(numbers), settings.frames, settings.image_size, settings.image_size)
    ensembles = AoEnsembles(np.zeros(shape), np.zeros(shape))
    _fill(engine, settings, seed, numbers, ensembles)
    return ensembles


def _fill(
    engine: Engine, settings: AoSettings, seed: int, numbers: range, out: AoEnsembles
) -> None:
    """Simulate the sequences with these numbers, on the engine's threads."""
    with single_threaded_blas(), ThreadPoolExecutor(engine.threads) as pool:
        simulator = _Simulator(settings)

        def fill(batch: range) -> None:
            for index in batch:
                if simulator.stopped.is_set() or engine.stop.is_set():
                    return
                rng = np.random.default_rng(
                    np.random.SeedSequence(seed, spawn_key=(numbers[index],))
                )
                simulator.expose(rng, out.absent[index], out.present[index])

        size, count = len(numbers), min(len(numbers), BATCHES_PER_THREAD * engine.threads)
        batches = [range(k * size // count, (k + 1) * size // count) for k in range(count)]
        try:
            for _ in track(pool.map(fill, batches), "Simulating", count):
                pass
        finally:
            simulator.stopped.set()  # after Ctrl-C, the pool would wait for whole sequences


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


def _allocate(shape: tuple[int, ...]) -> tuple[Floats, Floats]:
    """Two zeroed ensembles. The system would promise more memory than it has, so ask first."""
    needed = 2 * math.prod(shape) * np.dtype(np.float64).itemsize
    if needed > (free := available_memory()):
        raise InputError(
            f"Two ensembles of {shape_text(shape)} need {size_text(needed)} of memory, and "
            f"{size_text(free)} is free; lower sequences, frames or image_size."
        )
    return np.zeros(shape), np.zeros(shape)
