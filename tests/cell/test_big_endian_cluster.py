"""The paper's deployment: ranks of big-endian Python, each on simulated SPUs, joined by MPI."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import prewhiten
from cell.targets import (
    BIG_ENDIAN_PYTHON,
    CACHE,
    EMULATORS,
    ROOT,
    cmake,
    instructions_in,
    succeeded,
)
from oracles import paper_template, relative_error, speckle

pytestmark = pytest.mark.cell

TOLERANCE = 1e-10
READ_NOISE = 2.0
SHAPE = (6, 13, 17)  # odd, so that cases and frames start at every alignment
RANKS = 3
FIT = ("-m", "prewhiten", "fit", "absent.npy", "present.npy", "--read-noise", READ_NOISE)


@pytest.fixture(scope="module")
def console(target, tmp_path_factory):
    """console(log) is the part of a command for mpiexec that starts a Python with two SPEs."""
    build, installed = target("s390x").build, tmp_path_factory.mktemp("installed")
    shutil.copytree(ROOT / "python/prewhiten", installed / "prewhiten")
    cmake("--install", build, "--prefix", installed)
    path = [installed, CACHE / "s390x-mpi"]

    def command(log):
        return [
            *("-env", "PYTHONPATH", os.pathsep.join(map(str, path))),
            *("-env", "LD_LIBRARY_PATH", build / "tests/spusim"),
            *("-env", "SPUSIM_SPES", 2),
            *("-env", "SPUSIM_REPORT", log),
            *EMULATORS["s390x"],
            *(BIG_ENDIAN_PYTHON, "-s"),
        ]

    return command


@pytest.fixture
def cases(rng, tmp_path, monkeypatch):
    """Cases without and with a signal, also saved as little-endian files in the current folder."""
    monkeypatch.chdir(tmp_path)
    absent = speckle(rng, 45, SHAPE)
    present = absent + rng.uniform(size=SHAPE)
    np.save("absent.npy", absent.astype("<f8"))
    np.save("present.npy", present.astype("<f8"))
    return absent, present


def mpiexec(pythons, *arguments, timeout=300):
    """Run one rank in each of `pythons`, all with the same arguments."""
    command = [Path(sys.executable).with_name("mpiexec"), "-launcher", "fork"]
    command += ["-hosts", "127.0.0.1"]
    for python in pythons:
        command += ["-n", 1, *python, *arguments, ":"]
    # The launcher keeps the time, because only it can end the ranks.
    environment = {"PATH": os.environ["PATH"], "MPIEXEC_TIMEOUT": str(timeout)}
    return subprocess.run(
        list(map(str, command[:-1])),
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )


@pytest.mark.parametrize("method", ["factored", "blocks"])
def test_three_consoles_agree_with_numpy(console, cases, report, tmp_path, method):
    logs = [tmp_path / f"rank{rank}.jsonl" for rank in range(RANKS)]
    process = mpiexec(map(console, logs), *FIT, "--method", method, "-o", "cell.npz", "--json")
    summary = json.loads(succeeded(process))

    template = prewhiten.load("cell.npz").template
    error = float(relative_error(template, paper_template(*cases, READ_NOISE)))
    instructions = [instructions_in(log) for log in logs]
    report(error=error, instructions=sum(instructions))
    assert error < TOLERANCE
    assert summary["backends"] == ["spu"] * RANKS
    assert all(instructions), f"tasks by rank: {summary['tasks']}"


@pytest.mark.usefixtures("cases")
@pytest.mark.parametrize("rank_of_x86", [0, 2])
def test_ranks_of_mixed_byte_order_are_refused(console, tmp_path, rank_of_x86):
    pythons = [console(tmp_path / "passes.jsonl")] * RANKS
    pythons[rank_of_x86] = [sys.executable]
    process = mpiexec(pythons, *FIT, "-o", "mixed.npz", timeout=120)
    assert process.returncode != 0
    assert process.stderr.count("byte order") == 1
    assert not Path("mixed.npz").exists()
