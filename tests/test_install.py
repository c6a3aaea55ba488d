"""The package works outside the checkout, however it was installed."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.install

CHECKOUT = Path(__file__).parents[1]


def run(*command, cwd):
    done = subprocess.run([*map(str, command)], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    built = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", built, cwd=CHECKOUT)
    (wheel,), (sdist,) = built.glob("*-py3-none-*.whl"), built.glob("*.tar.gz")
    return {"wheel": f"{wheel}[all]", "sdist": f"{sdist}[all]", "git": f"git+{CHECKOUT.as_uri()}"}


@pytest.mark.parametrize("kind", ["wheel", "sdist", "git"])
def test_installs_and_runs(tmp_path, sources, kind):
    programs = tmp_path / "environment" / "bin"
    run(sys.executable, "-m", "venv", programs.parent, cwd=tmp_path)
    run(programs / "pip", "install", "--no-compile", sources[kind], cwd=tmp_path)

    np.save(tmp_path / "absent.npy", np.full((2, 3, 3), 12))
    np.save(tmp_path / "present.npy", np.full((2, 3, 3), 20))
    fit = ["fit", "absent.npy", "present.npy", "--read-noise", "2", "-o", "w.fits"]
    run(programs / "prewhiten", *fit, cwd=tmp_path)
    scored = run(programs / "prewhiten", "score", "w.fits", "absent.npy", "--json", cwd=tmp_path)
    assert json.loads(scored)["scores"] == pytest.approx([9 * 12 * 8 / (4 + 12)] * 2)
    run(programs / "prewhiten", "demo", "--sequences", "4", cwd=tmp_path)
    assert (tmp_path / "prewhiten-demo" / "demo.png").stat().st_size > 0
    (licence,) = programs.parent.glob("lib/*/site-packages/prewhiten-*/licenses/LICENSE")
    assert licence.read_text() == (CHECKOUT / "LICENSE").read_text()
    assert "mpich" not in run(programs / "pip", "list", cwd=tmp_path)
