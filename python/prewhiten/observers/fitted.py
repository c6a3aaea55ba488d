"""What each observer's own fit is told, and what it gives back."""

import os
from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

from prewhiten.arrays import Floats
from prewhiten.covariance import LowRankCovariance
from prewhiten.errors import InputError

__all__ = ["Choice", "Fitted", "Method"]


class Method(NamedTuple):
    """How to solve for the template, and the observer's own settings."""

    name: str = "factored"
    checkpoint: Path | None = None
    settings: Mapping[str, Any] = MappingProxyType({})

    @classmethod
    def of(cls, name: str, checkpoint: str | os.PathLike[str] | None = None) -> Method:
        if name not in ("factored", "blocks"):
            raise InputError(f"There is no method {name!r}; choose factored or blocks.")
        if checkpoint is not None and name != "blocks":
            raise InputError("Only the blocks method keeps a checkpoint; choose it, or give none.")
        return cls(name, None if checkpoint is None else Path(checkpoint))


class Choice(NamedTuple):
    """What cross-validation inside the training set chose."""

    chosen: str  # in words that a user can read
    folds: int
    merits: dict[str, float]  # each candidate's cross-validated d′, which the choosing flatters


class Fitted(NamedTuple):
    template: Floats  # shaped like a case, or like one frame to serve for all
    tasks: list[int]
    covariance: LowRankCovariance | None = None
    solver: dict[str, Any] | None = None
    settings: Mapping[str, Any] | None = None  # every convention that was used, defaults included
    choice: Choice | None = None
