"""Fixtures of the tests that `make test-cell` runs, after docker/prepare.sh."""

import json
from functools import cache

import pytest

from cell.targets import ROOT, build_target


@pytest.fixture(scope="session")
def target():
    """target(name) builds once for an architecture in EMULATORS, and returns a Target."""
    return cache(build_target)


@pytest.fixture(scope="session")
def report():
    """report(name=value, ...) adds figures to this run's build/cell-report.json.

    It keeps the worst `error`, the sum of `instructions`, and the last of anything else.
    """
    path = ROOT / "build/cell-report.json"
    path.parent.mkdir(exist_ok=True)
    path.unlink(missing_ok=True)
    figures = {}
    combine = {"error": max, "instructions": sum}

    def add(**new):
        for name, value in new.items():
            if name in figures and name in combine:
                value = combine[name]((figures[name], value))
            figures[name] = value
        path.write_text(json.dumps(figures, indent=2, sort_keys=True, allow_nan=False) + "\n")

    return add
