"""Scores of noiseless cases under photon and read noise."""

from collections.abc import Sequence

import numpy as np

from prewhiten import native
from prewhiten.arrays import Floats, Indices
from prewhiten.io.ensemble import Ensemble
from prewhiten.observers import Observer, Training
from prewhiten.observers.scoring import score_runs
from prewhiten.parallel import Team

__all__ = ["noisy_scores", "read_noise_root", "trials_per_case"]


def trials_per_case(cases: int, trials: int) -> Indices:
    """Spread the trials evenly, with at least one for each case."""
    return np.diff(np.arange(cases + 1) * max(trials, cases) // cases)


def read_noise_root(observers: Sequence[Observer], training: Training) -> Floats:
    """A matrix A such that A z, for standard normal z, is the read noise in the observers' scores.

    A sum of independent normal values is normal, so one draw for each observer is exact. Observers
    of one readout share its noise; a long exposure has a single readout of its own.
    """
    root = np.zeros((len(observers), len(observers)))
    for summed, sigma in ((False, training.read_noise), (True, training.long_exposure_noise)):
        templates = {
            k: observer.template[0] if summed else observer.template
            for k, observer in enumerate(observers)
            if observer.sums_frames == summed
        }
        if templates and sigma is not None:
            responses = np.stack([(one * sigma).ravel() for one in templates.values()], axis=1)
            upper = np.asarray(np.linalg.qr(responses, mode="r"))  # has the same Gram matrix
            members = list(templates)
            root[np.ix_(members, members[: len(upper)])] = upper.T
    return root


def noisy_scores(
    team: Team,
    cases: Ensemble,
    templates: Floats,
    read_noise: Floats,
    trials: Indices,
    seed: np.random.SeedSequence,
) -> Floats:
    """Return (observers, trials) scores. All observers see the same photons in a trial."""
    photon_seed = int(seed.generate_state(1, np.uint64)[0])
    try:
        scores = score_runs(
            team,
            cases,
            templates,
            "Noise trials",
            native.score_poisson,
            lambda run: (trials[run], photon_seed, int(trials[: run.start].sum())),
        )
    except native.NotACountError:
        cases.refuse_first(
            lambda values: ~((values >= native.LEAST_COUNT) & (values <= native.GREATEST_COUNT)),
            "Photon noise needs an expected count from 0 to 1e15. If the images already hold "
            "noise, treat them as measured.",
        )
        raise
    normal = np.random.default_rng(seed.spawn(1)[0]).standard_normal(scores.shape)
    scores += read_noise @ normal
    return scores
