"""Fitting the observers: w = K⁻¹s, for each one's view of the data and its K."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from prewhiten import __version__
from prewhiten.arrays import Floats
from prewhiten.covariance import (
    LowRankCovariance,
    checked_mean,
    fit_measured,
    fit_noiseless,
    require_signal,
)
from prewhiten.errors import InputError
from prewhiten.io.ensemble import Ensemble
from prewhiten.io.region import RegionLike
from prewhiten.io.sources import Source
from prewhiten.native import Engine
from prewhiten.observers.observer import Observer
from prewhiten.observers.training import Training, read_absent, read_classes, require_noise_model
from prewhiten.parallel import thread_count

__all__ = ["OBSERVERS", "fit", "fit_observer", "require_observer"]


class _Fitted(NamedTuple):
    template: Floats
    covariance: LowRankCovariance | None = None
    solver: dict[str, Any] | None = None


def _hotelling(engine: Engine, training: Training) -> _Fitted:
    absent, present, read_variance = training.absent, training.present, training.read_variance
    signal = None if training.signal is None else training.signal.ravel()
    if read_variance is None:
        covariance, solution = fit_measured(engine, absent, present, signal)
    else:
        covariance, solution = fit_noiseless(engine, absent, present, signal, read_variance)
    solver = {"gram": solution.gram, "passes": solution.passes, "error": solution.error}
    return _Fitted(solution.values, covariance, solver)


def _spatial_hotelling(engine: Engine, training: Training) -> _Fitted:
    return _hotelling(engine, training.long_exposure())


def _matched_filter(engine: Engine, training: Training) -> _Fitted:
    absent, signal = training.absent, training.signal
    absent_mean = checked_mean(engine, absent)
    if signal is None:
        assert training.present is not None
        signal = checked_mean(engine, training.present) - absent_mean
    return _Fitted(require_signal(signal.reshape(-1, *absent.image_shape).sum(axis=0), absent))


class _Recipe(NamedTuple):
    fit: Callable[[Engine, Training], _Fitted]
    long_exposure: bool  # whether it sees only the sum of the frames


OBSERVERS = {
    "hotelling": _Recipe(_hotelling, long_exposure=False),
    "spatial-hotelling": _Recipe(_spatial_hotelling, long_exposure=True),
    "matched-filter": _Recipe(_matched_filter, long_exposure=True),
}


def require_observer(name: str | None) -> str:
    """Check an observer's name. None stands for the default."""
    if name is None:
        return "hotelling"
    if not isinstance(name, str) or name not in OBSERVERS:
        raise InputError(f"There is no observer {name!r}; choose from {', '.join(OBSERVERS)}.")
    return name


def fit(
    absent: Source,
    present: Source | None = None,
    *,
    signal: Source | None = None,
    read_noise: Source | None = None,
    measured: bool = False,
    observer: str | None = None,
    roi: RegionLike | None = None,
    frames: int | None = None,
    threads: int | None = None,
) -> Observer:
    """Fit a linear observer. Any array may also be given as the path of a file or a folder.

    Parameters
    ----------
    absent : (cases, [frames,] rows, columns)
        Cases without the signal, of any real type. They are read in place.
    present : (cases, [objects,] [frames,] rows, columns), optional
        Cases with the signal. An object axis adds object variability to the covariance.
    signal : ([frames,] rows, columns), optional
        The signal, if it is known. By default it is the difference of the class means.
    read_noise : float or ([frames,] rows, columns), optional
        Says that the cases are noiseless expected counts, and gives the read noise in electrons.
    measured : bool
        Says that the cases already hold noise, in any unit. Give this or `read_noise`.
    observer : {"hotelling", "spatial-hotelling", "matched-filter"}, optional
        The default is "hotelling". The other two see only the sum of the frames.
    roi : "R0:R1,C0:C1" or (slice, slice), optional
        The region of each image to use.
    frames : int, optional
        Regroup stacks of images into sequences of this length.
    threads : int, optional
        By default, one for each core.

    Examples
    --------
    >>> absent = np.full((2, 1, 2), 12.0)
    >>> fit(absent, absent + [8, 0], read_noise=2).template  # 8 / (2**2 + 12)
    array([[0.5, 0. ]])
    """
    require_noise_model(read_noise, measured)
    name, engine = require_observer(observer), Engine.choose(thread_count(threads))
    if present is None and signal is None:
        raise InputError("Give the cases with the signal (present), or the signal itself.")
    classes = (
        (read_absent(absent, frames), None)
        if present is None
        else read_classes(absent, present, frames)
    )
    training = Training.of(*classes, signal=signal, read_noise=read_noise, roi=roi)
    if classes[1] is not None and classes[1].objects == 1 and signal is not None and not measured:
        raise InputError(
            f"{classes[1].name} and the signal both say what to detect; give only one of them."
        )
    return fit_observer(engine, name, training)


def fit_observer(engine: Engine, name: str, training: Training) -> Observer:
    """Fit the observer called `name` on input that has been checked."""
    recipe, absent, noise = OBSERVERS[name], training.absent, training.read_noise
    fitted = recipe.fit(engine, training)
    template = fitted.template
    if template.shape != absent.case_shape:
        template = np.stack([template] * absent.frames)
    provenance = {
        "prewhiten": __version__,
        "backend": engine.backend,
        "absent": _describe(absent),
        "present": None if training.present is None else _describe(training.present),
        "signal": "difference of the class means" if training.signal is None else "given",
        "measured": noise is None,
        "read_noise": None if noise is None else _describe_noise(noise),
        "solver": fitted.solver,
    }
    return Observer(
        name,
        template,
        long_exposure=recipe.long_exposure,
        region=absent.region,
        provenance=provenance,
        covariance=fitted.covariance,
    )


def _describe(ensemble: Ensemble) -> dict[str, Any]:
    # Observer files get passed around, so they do not tell where their maker keeps things.
    return ensemble.summary | {"name": Path(ensemble.name).name}


def _describe_noise(sigma: Floats) -> float | dict[str, Any]:
    if sigma.ndim == 0:
        return float(sigma)
    return {"shape": list(sigma.shape), "least": float(sigma.min()), "greatest": float(sigma.max())}
