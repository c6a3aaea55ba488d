"""fit: from two classes of cases to an observer."""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from prewhiten.errors import InputError
from prewhiten.io.atomic import input_paths
from prewhiten.io.region import RegionLike
from prewhiten.io.sources import Source
from prewhiten.observers.fitted import Method
from prewhiten.observers.observer import Observer
from prewhiten.observers.provenance import describe_cases, describe_noise, provenance
from prewhiten.observers.recipes import OBSERVERS, Request
from prewhiten.observers.small import fit_small
from prewhiten.observers.training import Training, read_absent, read_classes, require_noise_model
from prewhiten.parallel import Communicator, Team, with_team
from prewhiten.parallel.slabs import pixel_run_bytes, settle

__all__ = ["fit", "fit_observer"]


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
    method: str = "factored",
    checkpoint: str | os.PathLike[str] | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
    comm: Communicator | None = None,
    shared_files: bool = False,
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
    observer : str, optional
        "hotelling", "auto", "spatial-hotelling", "matched-filter", "npw", "npwe", "cho-lg",
        "cho-dog" or "cho-gabor". Settings follow a colon: "cho-lg:width=9.3,count=5". The default
        is "hotelling" with `read_noise`, and "auto" with `measured`.
    roi : "R0:R1,C0:C1" or (slice, slice), optional
        The region of each image to use.
    frames : int, optional
        Regroup stacks of images into sequences of this length.
    method : {"factored", "blocks"}
        "blocks" is the paper's own schedule, and is hundreds of times slower.
    checkpoint : path, optional
        A folder in which "blocks" keeps its finished frames, and from which it resumes.
    threads : int, optional
        By default, one for each core, shared among the ranks on a machine.
    memory : bytes, or text such as "64M", optional
        What each process may use, besides arrays that it was given. By default, what is available.
    comm : mpi4py communicator, optional
        Every rank calls `fit` and gets the observer. Only rank 0 needs the cases.
    shared_files : bool
        Whether every rank can read the files, at the same paths, and should.

    Examples
    --------
    >>> absent = np.full((2, 1, 2), 12.0)
    >>> fit(absent, absent + [8, 0], read_noise=2).template  # 8 / (2**2 + 12)
    array([[0.5, 0. ]])
    """
    if (
        all(option is None for option in (signal, roi, frames, checkpoint, memory, comm))
        and (observer is None or str(observer) == "hotelling")
        and (method, measured) == ("factored", False)
        and (small := fit_small(absent, present, read_noise, threads, fit))
    ):
        return small

    def program(team: Team) -> Observer:
        require_noise_model(read_noise, measured)
        request = Request.parse(observer, Method.of(method, checkpoint), measured=measured)
        training = _read_training(
            absent, present, frames, signal=signal, read_noise=read_noise, roi=roi
        )
        classes = training.classes
        first, *others = settle(
            team, classes, request.own_bytes(team, training), pixel_run_bytes(classes)
        )
        training = replace(training, absent=first, present=others[0] if others else None)
        fitted = fit_observer(team, request, training)
        fitted.inputs = input_paths(absent, present, signal, read_noise)
        return fitted

    return with_team(program, comm, threads=threads, memory=memory, shared_files=shared_files)


def _read_training(
    absent: Source, present: Source | None, frames: int | None, **options: Any
) -> Training:
    if present is None:
        if options["signal"] is None:
            raise InputError("Give the cases with the signal (present), or the signal itself.")
        return Training.of(read_absent(absent, frames), None, **options)
    classes = read_classes(absent, present, frames)
    training = Training.of(*classes, **options)
    if classes[1].objects == 1 and training.signal is not None and training.read_noise is not None:
        raise InputError(
            f"{classes[1].name} and the signal both say what to detect; give only one of them."
        )
    return training


def fit_observer(team: Team, request: Request, training: Training) -> Observer:
    """Fit the observer on input that has been checked."""
    recipe, absent, noise = OBSERVERS[request.name], training.absent, training.read_noise
    fitted = recipe.fit(team, training, request.method)
    template = fitted.template
    if template.shape != absent.case_shape:
        template = np.stack([template] * absent.frames)
    made = provenance(
        fitted,
        team.backends,
        describe_cases(absent),
        None if training.present is None else describe_cases(training.present),
        None if noise is None else describe_noise(noise),
        is_signal_given=training.signal is not None,
    )
    return Observer(
        request.label,
        template,
        long_exposure=recipe.long_exposure,
        region=absent.region,
        provenance=made,
        covariance=fitted.covariance,
    )
