"""Real MPI ranks against the serial answer, and how a job fails."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import prewhiten
from oracles import relative_error, speckle
from prewhiten.parallel.cluster import Member, fair_share

MPIEXEC = Path(sys.executable).with_name("mpiexec")
FIT = "fit a.npy p.npy --read-noise 2 -o w.npz"
SPILLING = "--memory 3300K --threads 1"  # a quarter of the absent cases is more than a worker keeps


def launch(ranks, *arguments, env=None):
    command = [MPIEXEC, "-n", str(ranks), sys.executable, *arguments]
    environment = os.environ | (env or {})
    return subprocess.run(command, capture_output=True, text=True, timeout=120, env=environment)


def run(ranks, command):
    done = launch(ranks, "-m", "prewhiten", *command.split(), "--json")
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)  # fails if more than one rank printed


@pytest.fixture(autouse=True)
def classes(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    absent = speckle(rng, 200, (3, 37, 39), 1e4).astype(np.float32)
    np.save("a.npy", absent)
    np.save("p.npy", absent + 1)
    return absent, absent + 1


@pytest.mark.parametrize("method", ["factored", "blocks"])
@pytest.mark.parametrize("ranks", [1, 2, 3, 7])
def test_ranks_agree_with_one_process(classes, ranks, method):
    tasks = run(ranks, f"{FIT} --method {method}")["tasks"]
    observer = prewhiten.load("w.npz")
    assert relative_error(observer.template, prewhiten.fit(*classes, read_noise=2).template) < 1e-10
    assert observer.provenance["solver"]["error"] < 3e-11
    assert len(tasks) == ranks
    assert (tasks[0] > 0) == (ranks <= 4)
    assert sum(tasks) == 3 if method == "blocks" else all(tasks[1:])


@pytest.mark.parametrize(
    "options",
    [
        "--shared-files",
        "--memory 4M --shared-files",
        "--memory 16M --method blocks",
        "--method blocks --shared-files",
        "--observer spatial-hotelling --shared-files",
        "--observer matched-filter --roi 2:30,5:35",
    ],
)
def test_ways_to_hold_the_data(options):
    run(2, f"{FIT} --threads 1 {options}")
    shared = prewhiten.load("w.npz").template
    run(1, f"{FIT} {options}")
    assert relative_error(shared, prewhiten.load("w.npz").template) < 1e-10


def test_a_share_that_exceeds_memory_is_kept_on_disk(classes):
    run(5, f"{FIT} {SPILLING}")
    expected = prewhiten.fit(*classes, read_noise=2).template
    assert relative_error(prewhiten.load("w.npz").template, expected) < 1e-10


def test_only_the_master_needs_the_cases(classes):
    code = """
import numpy as np, prewhiten
from mpi4py.MPI import COMM_WORLD as comm
cases = [np.load("a.npy"), np.load("p.npy")[:150]] if comm.rank == 0 else [None, None]
observer = prewhiten.fit(*cases, measured=True, observer="hotelling", comm=comm)
np.save(f"rank{comm.rank}.npy", observer.template)
if comm.rank == 0:
    np.save("signal.npy", observer.covariance.multiply(observer.template))
try:
    prewhiten.fit(cases[0], read_noise=1, comm=comm)
except prewhiten.InputError:
    print("refused", end=" ", flush=True)
"""
    assert launch(3, "-c", code).stdout.count("refused") == 3
    absent, present = classes[0], classes[1][:150]
    expected = prewhiten.fit(absent, present, measured=True, observer="hotelling").template
    assert all(relative_error(np.load(f"rank{rank}.npy"), expected) < 1e-10 for rank in range(3))
    signal = present.mean(axis=0, dtype=float) - absent.mean(axis=0, dtype=float)
    assert relative_error(np.load("signal.npy"), signal) < 1e-9


@pytest.mark.parametrize("noise", ["--read-noise 2", "--measured --shared-files"])
def test_evaluate_gives_the_same_figures(noise):
    command = f"evaluate a.npy p.npy {noise} --trials 700 --seed 5"
    for name in ("hotelling", "matched-filter", "auto", "cho-lg"):
        command += f" --observer {name}"
    for shared, alone in zip(run(3, command)["results"], run(1, command)["results"], strict=True):
        for name in ("auc", "auc_interval", "d_prime", "threshold"):
            assert shared[name] == pytest.approx(alone[name], rel=1e-9)


def test_simulate_gives_the_same_sequences():
    run(3, "simulate ao --sequences 7 --frames 2 --seed 3 -o ao")
    expected = prewhiten.simulate.ao(sequences=7, frames=2, seed=3)
    assert np.array_equal(np.load("ao/present.npy"), expected.present)


def test_python_starts_the_ranks_and_arrays_may_differ_in_byte_order(classes):
    code = """
import numpy as np, prewhiten
from prewhiten.ranks import world
absent, present = np.load("a.npy").astype(">f4"), np.load("p.npy").astype("<f8")
observer = prewhiten.fit(absent, present, read_noise=2, comm=world())
np.save(f"rank{world().rank}.npy", observer.template)
"""
    assert launch(2, "-c", code).returncode == 0
    expected = prewhiten.fit(*classes, read_noise=2).template
    assert relative_error(np.load("rank1.npy"), expected) < 1e-10


def test_other_commands_run_once():
    assert run(3, "info")["backend"] == prewhiten.info()["backend"]
    assert launch(3, "-m", "prewhiten", "fit", "--help").stdout.count("Usage:") == 1
    assert run(3, "simulate ct --scans 2 -o ct")["shape"] == [2, 128, 128]


@pytest.mark.parametrize(
    ("members", "shares"),
    [
        ([("a", range(8))] * 3, [(2, 3)] * 3),
        ([("a", range(2))] * 7, [(1, 7)] * 7),
        ([("a", range(4)), ("a", range(4, 8)), ("b", range(4))], [(4, 2), (4, 2), (4, 1)]),
    ],
)
def test_ranks_on_one_machine_share_its_cores(members, shares):
    members = [Member(host, frozenset(cores)) for host, cores in members]
    assert [fair_share(members, rank) for rank in range(len(members))] == shares


class TestFailure:
    SABOTAGE = """
import os, signal, sys
from prewhiten import native
from prewhiten.cli import main
def fail(*arguments, **options):
    {fault}
if os.environ["PMI_RANK"] == "{rank}":
    native.project = fail
main()
"""

    @pytest.fixture(autouse=True)
    def _leaves_nothing(self, classes):
        yield
        assert sorted(path.name for path in Path().iterdir()) == ["a.npy", "p.npy"]

    @pytest.mark.parametrize("rank", [0, 2])
    def test_an_exception_is_reported_once(self, rank):
        code = self.SABOTAGE.format(rank=rank, fault="raise OSError('the disk is on fire')")
        done = launch(3, "-c", code, *FIT.split())
        assert done.returncode == 1
        assert (done.stdout, done.stderr.count("\n")) == ("", 1)
        assert "the disk is on fire" in done.stderr

    @pytest.mark.parametrize("name", ["SIGKILL", "SIGTERM", "SIGINT"])
    @pytest.mark.parametrize("rank", [0, 2])
    def test_a_killed_rank_ends_the_job(self, rank, name):
        fault = f"os.kill(os.getpid(), signal.{name}); __import__('time').sleep(1)"
        code = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
        code += self.SABOTAGE.format(rank=rank, fault=fault)
        assert launch(3, "-c", code, *FIT.split()).returncode != 0

    @pytest.mark.parametrize(
        ("command", "message"),
        [
            (FIT.replace("p.npy", "lost.npy"), "lost.npy does not exist"),
            (FIT.replace("w.npz", "w.txt"), "does not say what to write"),
            (f"{FIT} --memory 1M", "needs at least"),
            (f"{FIT} --colour", "No such option"),
        ],
    )
    def test_bad_input_is_reported_once(self, command, message):
        done = launch(3, "-m", "prewhiten", *command.split())
        assert (done.returncode, done.stderr.count("Error"), done.stdout) == (2, 1, "")
        assert message in done.stderr

    def test_a_worker_that_cannot_start(self):
        code = """
import os
if os.environ["PMI_RANK"] == "1":
    os.environ["PREWHITEN_BACKEND"] = "abacus"
from prewhiten.cli import main
main()
"""
        done = launch(3, "-c", code, *FIT.split())
        assert (done.returncode, done.stderr.count("\n")) == (2, 1)
        assert "abacus" in done.stderr
        assert "on rank 1" in done.stderr

    def test_a_worker_that_fails_between_tasks(self):
        code = """
from prewhiten.cli import main
from prewhiten.parallel.worker import Store
def fail(*arguments, **options):
    raise MemoryError
Store.add = fail
main()
"""
        done = launch(2, "-c", code, *FIT.split())
        assert done.returncode != 0
        assert done.stderr.count("Rank 1 failed: MemoryError") == 1

    def test_an_exception_that_cannot_be_pickled(self):
        fault = "raise OSError('odd one', __import__('threading').Lock())"
        done = launch(3, "-c", self.SABOTAGE.format(rank=1, fault=fault), *FIT.split())
        assert (done.returncode, done.stderr.count("odd one")) == (1, 1)

    def test_python_refuses_ranks_of_mixed_byte_order(self):
        code = """
import os, sys, mpi4py, prewhiten.ranks
sys.byteorder = ["little", "big"][int(os.environ["PMI_RANK"])]
try:
    prewhiten.ranks.world()
except prewhiten.InputError as error:
    print(error)
"""
        assert launch(2, "-c", code).stdout.count("The ranks differ in byte order") == 2

    def test_the_master_can_be_stopped_while_it_sends_to_a_stalled_worker(self):
        code = """
import os, signal, time
from prewhiten.cli import main
from prewhiten.parallel import cluster
def stall(channel, *arguments):
    time.sleep(0.5)
    os.kill(master, signal.SIGTERM)
    time.sleep(600)
cluster._serve = stall
master = cluster.MPI.COMM_WORLD.bcast(os.getpid())
main()
"""
        done = launch(2, "-c", code, *FIT.split())
        assert done.returncode != 0
        assert "Stopped." in done.stderr

    def test_a_worker_without_mpi(self):
        code = """
import os, sys
if os.environ["PMI_RANK"] == "2":
    sys.modules["mpi4py"] = None
from prewhiten.cli import main
main()
"""
        done = launch(3, "-c", code, *FIT.split())
        assert (done.returncode, done.stdout) == (2, "")  # every rank left of its own accord
        assert done.stderr.count("Rank 2 cannot start MPI") == 1

    def test_a_worker_whose_disk_is_full(self):
        code = """
import os, resource
from mpi4py import MPI
if MPI.COMM_WORLD.rank > 0:
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
from prewhiten.cli import main
main()
"""
        done = launch(5, "-c", code, *FIT.split(), *SPILLING.split())
        assert (done.returncode, done.stderr.count("\n")) == (2, 1)
        assert "cannot keep its share" in done.stderr

    @pytest.mark.parametrize("rank", [0, 1])
    def test_a_launcher_of_another_library_is_refused(self, rank):
        foreign = {"OMPI_COMM_WORLD_SIZE": "2", "OMPI_COMM_WORLD_RANK": str(rank)}
        command = [sys.executable, "-m", "prewhiten", *FIT.split()]
        done = subprocess.run(command, capture_output=True, text=True, env=os.environ | foreign)
        assert done.returncode == 2
        assert ("The launcher started 2 processes" in done.stderr) == (rank == 0)
