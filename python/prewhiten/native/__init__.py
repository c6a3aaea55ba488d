"""The binding to libprewhiten. No code outside this package sees a pointer."""

from prewhiten.native.cases import Cases, is_readable
from prewhiten.native.engine import Engine, available_backends, backend_note
from prewhiten.native.files import read_rows
from prewhiten.native.library import GREATEST_COUNT, LEAST_COUNT, NotACountError
from prewhiten.native.passes import (
    Factor,
    add_gram,
    apply_block,
    moments,
    project,
    score,
    score_poisson,
)
from prewhiten.native.solving import Capacitance, fit, solve
from prewhiten.native.turning import add_turned

__all__ = [
    "GREATEST_COUNT",
    "LEAST_COUNT",
    "Capacitance",
    "Cases",
    "Engine",
    "Factor",
    "NotACountError",
    "add_gram",
    "add_turned",
    "apply_block",
    "available_backends",
    "backend_note",
    "fit",
    "is_readable",
    "moments",
    "project",
    "read_rows",
    "score",
    "score_poisson",
    "solve",
]
