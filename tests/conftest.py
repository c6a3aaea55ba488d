import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from prewhiten.covariance import noiseless
from prewhiten.native import available_backends
from prewhiten.observers import small

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _default_backend(monkeypatch):
    monkeypatch.delenv("PREWHITEN_BACKEND", raising=False)


@pytest.fixture(params=available_backends())
def backend(request, monkeypatch, _default_backend):
    """Each back end that this CPU can run, forced in turn."""
    monkeypatch.setenv("PREWHITEN_BACKEND", request.param)
    return request.param


@pytest.fixture(params=["coarse", "exact"])
def route(request, monkeypatch):
    """Each kind of Gram matrix, whatever the number of cases."""
    monkeypatch.setattr(small, "_MOST_VALUES", 0)
    monkeypatch.setattr(noiseless, "_prefers_coarse", lambda *_: request.param == "coarse")
    return request.param


@pytest.fixture
def rng():
    return np.random.default_rng(2009)


@pytest.fixture
def outside_data():
    folder = os.environ.get("PREWHITEN_TEST_DATA")
    if not folder:
        pytest.skip("PREWHITEN_TEST_DATA does not name the folder of outside data")
    return Path(folder)
