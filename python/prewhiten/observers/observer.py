"""A fitted observer: scoring cases with it, saving it and loading it."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from prewhiten.arrays import Floats, shape_text
from prewhiten.covariance import LowRankCovariance
from prewhiten.display import Table, setting_text
from prewhiten.errors import InputError
from prewhiten.io.atomic import staged_file
from prewhiten.io.ensemble import Ensemble, group_frames
from prewhiten.io.observer_file import read_observer, write_observer
from prewhiten.io.region import Region
from prewhiten.io.sources import Source, read
from prewhiten.io.stored import Stored
from prewhiten.observers.scoring import score_cases
from prewhiten.parallel import Team, local_team
from prewhiten.parallel.slabs import case_bytes, settle

__all__ = ["Observer", "load"]


class Observer:
    """A linear observer, whose score for a case is ``(template * case).sum()``.

    Attributes
    ----------
    name : str
    template : float64 ([frames,] rows, columns)
    long_exposure : bool
        Whether it sees only the sum of the frames. Its template then repeats over them.
    region : Region or None
        The part of the image that the template covers.
    provenance : dict
        How it was made.
    """

    def __init__(
        self,
        name: str,
        template: Floats,
        *,
        long_exposure: bool = False,
        region: Region | None = None,
        provenance: dict[str, Any] | None = None,
        covariance: LowRankCovariance | Callable[[], LowRankCovariance] | None = None,
    ) -> None:
        self.name = name
        self.template = template
        self.long_exposure = long_exposure
        self.region = region
        self.provenance = provenance or {}
        self._covariance = covariance
        self.inputs: list[str] = []  # files that save must not replace; no observer file has them

    def __repr__(self) -> str:
        within = f" in {self.region}" if self.region else ""
        return f"<Observer {self.name}: {shape_text(self.template.shape)}{within}>"

    def _repr_html_(self) -> str:
        choice = self.provenance.get("choice")
        facts = {
            "Observer": self.name,
            "Template": shape_text(self.template.shape)
            + ", for a long exposure" * self.sums_frames,
            "Region": str(self.region or "The whole image"),
            "Settings": setting_text(self.provenance.get("settings") or {}),
            "Chose": str(choice.get("chosen", "")) if isinstance(choice, dict) else "",
        }
        return Table.of_facts({name: text for name, text in facts.items() if text}).html()

    def __getstate__(self) -> dict[str, Any]:
        """As in a file, the covariance stays behind with the training cases that it reads."""
        return vars(self) | {"_covariance": None}

    @property
    def sums_frames(self) -> bool:
        """Whether it is a long-exposure observer for sequences, not for single images."""
        return self.long_exposure and self.template.ndim == 3

    @property
    def covariance(self) -> LowRankCovariance:
        """The covariance that the template was solved with."""
        if self._covariance is None:
            raise InputError(
                f"This {self.name} observer has no covariance. Fit with observer='hotelling' for "
                "one. It is not saved, since it is as large as the training cases."
            )
        if callable(self._covariance):
            self._covariance = self._covariance()
        return self._covariance

    def score(
        self,
        cases: Source,
        *,
        frames: int | None = None,
        threads: int | None = None,
        memory: int | str | None = None,
    ) -> Floats:
        """Score one case or an ensemble, given as an array or a path. Higher means present.

        The result has the shape of the axes that count the cases; for one case it is a number.
        Whole images are cut to the observer's region. A long-exposure observer also takes one
        image that is already summed, or several as (cases, 1, rows, columns).
        """
        ensemble = self.read_cases(cases, frames)
        scores = self.score_ensemble(ensemble, local_team(threads, memory))
        is_single = ensemble.stored.values.ndim == len(ensemble.case_shape)
        return scores[0] if is_single else scores

    def read_cases(self, cases: Source, frames: int | None = None) -> Ensemble:
        """Read `cases`, and decide from the template's shape which axes count them."""
        stored = group_frames(read(cases, "cases"), frames)
        shape = stored.values.shape
        is_whole = self.region is not None and shape[-2:] == self.region.image_shape
        if (is_whole or shape[-2:] == self.template.shape[-2:]) and (
            axes := self._case_axes(stored)
        ):
            return Ensemble.of(stored, axes).within(self.region if is_whole else None)
        whole = f", or whole images of {shape_text(self.region.image_shape)}" if self.region else ""
        raise InputError(
            f"{stored.name} is {shape_text(shape)}, but the observer takes cases of "
            f"{shape_text(self.template.shape)}{whole}. Give cases like those it was fitted on, "
            "or say how many frames each has."
        )

    def _case_axes(self, stored: Stored) -> int | None:
        """How many of the last axes make a case, or None if no number would do."""
        leading = stored.values.shape[:-2]
        if self.template.ndim == 2:
            # A second leading axis may be frames, which this observer cannot take, or objects.
            counted = (self.provenance.get("present") or {}).get("cases", [1])
            return 2 if len(leading) <= len(counted) else None
        # Each file of a folder is a case, even if there are as many files as frames.
        frames = leading[-1] if len(leading) > bool(stored.files) else None
        if frames == len(self.template) and len(leading) <= 3:
            return 3
        # A bare stack is refused: its images might be summed already, or might be frames.
        if self.long_exposure and not leading:
            return 2
        return 3 if self.long_exposure and len(leading) == 2 and frames == 1 else None

    def score_ensemble(self, ensemble: Ensemble, team: Team) -> Floats:
        """Score what read_cases returned."""
        is_summed = ensemble.case_shape != self.template.shape
        template = self.template[0] if is_summed else self.template
        templates = np.ascontiguousarray(template, np.float64).reshape(1, -1)
        (ensemble,) = settle(team, [ensemble], templates.nbytes, case_bytes([ensemble]))
        return score_cases(team, ensemble, templates).reshape(ensemble.chosen.shape)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an observer file (.npz), or the bare template (.npy or .fits)."""
        with staged_file(path, self.inputs) as scratch:
            self.write(scratch)

    def write(self, path: Path) -> None:
        """As save, but straight to `path`, for callers that stage their own output."""
        description = {
            "observer": self.name,
            "long_exposure": self.long_exposure,
            "roi": str(self.region) if self.region else None,
            "image_shape": self.region.image_shape if self.region else self.template.shape[-2:],
            "provenance": self.provenance,
        }
        write_observer(path, self.template, description)


def load(path: str | os.PathLike[str]) -> Observer:
    """Read an observer file, or a bare template."""
    template, description = read_observer(path)
    if description is None:
        return Observer("template", template)
    try:
        roi, (rows, columns) = description["roi"], description["image_shape"]
        region = None if roi is None else Region.parse(roi, (rows, columns))
        if template.shape[-2:] != (region.shape if region else (rows, columns)):
            raise ValueError("the template does not fit the region")
        return Observer(
            str(description["observer"]),
            template,
            long_exposure=bool(description["long_exposure"]),
            region=region,
            provenance=dict(description["provenance"]),
        )
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} has a damaged description ({error}); fit it again.") from error
