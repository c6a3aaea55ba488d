"""The Cell's wheel, in a big-endian Python: cffi, the PPU's back end and simulated SPUs.

The Python is for s390x, so there the wheel's library gives way to one built from the same sources.
"""

import json
import os
import shutil
import subprocess
import zipfile
from textwrap import dedent

import numpy as np
import pytest

import prewhiten
from cell.targets import BIG_ENDIAN_PYTHON, ROOT, instructions_in, succeeded
from oracles import paper_template, relative_error, speckle

pytestmark = pytest.mark.cell

TOLERANCE = 1e-10
READ_NOISE = 2.0
SHAPE = (3, 13, 17)  # odd, so that cases and frames start at every alignment
LIBRARY = "prewhiten/native/libprewhiten.so"


@pytest.fixture(scope="module")
def products(target, tmp_path_factory):
    """The folder that the image's build script fills, given the SPU program under test."""
    folder = tmp_path_factory.mktemp("products")
    command = [ROOT / "docker/build.sh", ROOT / "cmake/gnu-ppc64.cmake", folder]
    environment = os.environ | {
        "PREWHITEN_SPU_ELF": str(target("ppc64").build / "prewhiten-spu.elf"),
        "PATH": os.defpath,  # Debian's own Python and CMake, as in the image
    }
    succeeded(subprocess.run(command, env=environment, capture_output=True, text=True, check=False))
    return folder


@pytest.fixture(scope="module")
def unpacked(products, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unpacked")
    with zipfile.ZipFile(wheel_in(products)) as wheel:
        wheel.extractall(folder)
    return folder


@pytest.fixture(scope="module")
def installed(target, unpacked, tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    shutil.copytree(unpacked, folder, dirs_exist_ok=True)
    shutil.copy(target("s390x").build / "libprewhiten.so", folder / LIBRARY)
    return folder


@pytest.fixture
def python(target, installed, report, tmp_path, monkeypatch):
    """Run the big-endian interpreter in the test's folder, and return what it printed.

    SPU instructions must run if and only if there are SPEs, unless `computes` is false.
    """
    monkeypatch.chdir(tmp_path)
    log = tmp_path / "passes.jsonl"
    environment = {"PYTHONPATH": installed, "SPUSIM_REPORT": log}

    def run(*arguments, spes=None, computes=True):
        log.unlink(missing_ok=True)
        process = target("s390x").run(
            BIG_ENDIAN_PYTHON, "-s", *arguments, spes=spes, env=environment
        )
        output = succeeded(process)
        if computes:
            assert (instructions_in(log) > 0) == (spes is not None)
        report(instructions=instructions_in(log))
        return output

    return run


@pytest.fixture
def cases(rng, tmp_path):
    """Cases without and with a signal, also saved as little-endian .npy files."""
    absent = speckle(rng, 45, SHAPE)
    present = absent + rng.uniform(size=SHAPE)
    np.save(tmp_path / "absent.npy", absent.astype("<f8"))
    np.save(tmp_path / "present.npy", present.astype("<f8"))
    return absent, present


@pytest.fixture
def assert_close(report):
    def check(found, expected):
        error = float(relative_error(found, expected))
        report(error=error)
        assert error < TOLERANCE

    return check


def wheel_in(folder):
    (wheel,) = folder.glob("*.whl")
    return wheel


def scores_of(cases, template):
    return (cases * template).sum(axis=(1, 2, 3))


def test_the_wheel_holds_the_spu_program_under_test(target, products, unpacked):
    assert wheel_in(products).name.endswith("-py3-none-linux_ppc64.whl")
    program = (products / "prewhiten-spu.elf").read_bytes()
    assert program == (target("ppc64").build / "prewhiten-spu.elf").read_bytes()
    assert program in (unpacked / LIBRARY).read_bytes()


def test_the_selftest_runs_from_the_folder_of_products(target, products):
    output = succeeded(target("ppc64").run(products / "prewhiten-selftest", "--quick", spes=6))
    assert "The fastest back end is spu" in output


def test_the_wheels_own_library_passes_the_selftest(target, products, unpacked, tmp_path):
    shutil.copy(unpacked / LIBRARY, tmp_path)
    selftest = shutil.copy(products / "prewhiten-selftest", tmp_path)
    output = succeeded(target("ppc64").run(selftest, "--quick", spes=6))
    assert "The fastest back end is spu" in output


def test_info_chooses_the_spus(python):
    info = json.loads(python("-m", "prewhiten", "info", "--json", spes=6, computes=False))
    assert (info["machine"], info["backend"]) == ("s390x", "spu")


def test_info_says_why_it_cannot_use_the_spus(python):
    info = json.loads(python("-m", "prewhiten", "info", "--json", computes=False))
    assert info["backend"] == "portable"
    assert "libspe2" in info["note"]


@pytest.mark.parametrize(("spes", "backend"), [(None, "portable"), (1, "spu"), (6, "spu")])
def test_fit_agrees_with_numpy(python, cases, assert_close, spes, backend):
    script = f"""
        import sys, numpy as np, prewhiten
        assert sys.byteorder == "big"
        absent, present = (np.load(name).astype("=f8") for name in ("absent.npy", "present.npy"))
        observer = prewhiten.fit(absent, present, read_noise={READ_NOISE})
        np.savez("found.npz", template=observer.template, scores=observer.score(present))
        print(observer.provenance["backend"])
    """
    assert python("-c", dedent(script), spes=spes).strip() == backend
    expected = paper_template(*cases, READ_NOISE)
    with np.load("found.npz") as found:
        assert_close(found["template"], expected)
        assert_close(found["scores"], scores_of(cases[1], expected))


def test_the_papers_sum_over_blocks_agrees_with_numpy(python, cases, assert_close):
    script = f"""
        import numpy as np, prewhiten
        signal = (np.load("present.npy") - np.load("absent.npy")).mean(axis=0)
        covariance = prewhiten.fit("absent.npy", signal=signal, read_noise={READ_NOISE}).covariance
        frames = range(len(signal))
        blocks = [[covariance.apply_inverse_block(j, k, signal[k]) for k in frames] for j in frames]
        np.save("found.npy", np.sum(blocks, axis=1))
    """
    python("-c", dedent(script), spes=6)
    assert_close(np.load("found.npy"), paper_template(*cases, READ_NOISE))


@pytest.mark.parametrize("dtype", ["<f8", "<f4", ">f4", "<u2"])
def test_the_command_writes_an_observer_that_opens_here(python, cases, assert_close, dtype):
    absent, present = (array.astype(dtype) for array in cases)
    np.save("absent.npy", absent)
    np.save("present.npy", present)
    command = ["fit", "absent.npy", "present.npy", "--read-noise", READ_NOISE, "-o", "cell.npz"]
    assert json.loads(python("-m", "prewhiten", *command, "--json", spes=6))["backend"] == "spu"

    observer, expected = prewhiten.load("cell.npz"), paper_template(absent, present, READ_NOISE)
    assert_close(observer.template, expected)
    assert_close(observer.score(present), scores_of(present, expected))


def test_an_observer_written_here_opens_there(python, cases, assert_close):
    observer = prewhiten.fit(*cases, read_noise=READ_NOISE)
    observer.save("host.npz")
    command = ["score", "host.npz", "present.npy", "--json"]
    summary = json.loads(python("-m", "prewhiten", *command, spes=6, computes=False))
    assert_close(np.array(summary["scores"]), scores_of(cases[1], observer.template))
