"""What can only be seen from outside the process: imports, memory and signals."""

import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest


def python(code, *arguments):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_help_loads_no_numpy():
    code = """
import sys
from prewhiten.cli import main
main(["--help"], standalone_mode=False)
print("numpy" in sys.modules)
"""
    assert python(code).endswith("False\n")


def test_fit_and_score_need_no_other_compiled_package(tmp_path, rng):
    np.save(tmp_path / "a.npy", rng.uniform(1, 9, (6, 2, 5, 5)))
    np.save(tmp_path / "s.npy", np.ones((5, 5)))
    code = """
import os, sys
sys.modules.update(scipy=None, astropy=None, matplotlib=None)
from prewhiten.cli import main
os.chdir(sys.argv[1])
main("fit a.npy --signal s.npy --read-noise 1 -o w.npz".split(), standalone_mode=False)
main("score w.npz a.npy -o scores.csv".split(), standalone_mode=False)
"""
    assert python(code, tmp_path).endswith("Wrote scores.csv\n")


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
@pytest.mark.parametrize("dtype", ["float64", ">f4"])
@pytest.mark.parametrize("threads", [2, 64])
def test_a_fit_does_not_copy_its_input(dtype, threads):
    code = """
import re, sys, numpy as np, prewhiten
def peak():
    return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
cases = np.empty((2, 512, 25, 64, 64), sys.argv[1])
for index in range(512):
    cases[:, index] = np.random.default_rng(index).random((25, 64, 64), np.float32)
cases[1] += 1
fit, before = prewhiten.fit, peak()
fit(*cases, read_noise=1, threads=int(sys.argv[2]))
print((peak() - before) / cases.nbytes)
"""
    assert 0 < float(python(code, dtype, threads)) < 0.1


def test_a_terminated_command_leaves_nothing(tmp_path):
    command = [sys.executable, "-m", "prewhiten", "simulate", "ao", "-o", tmp_path / "new"]
    with subprocess.Popen([*command, "--sequences", "128"], stderr=subprocess.PIPE) as process:
        while process.poll() is None and not any(tmp_path.glob(".prewhiten-*/absent.npy")):
            time.sleep(0.001)
        process.terminate()
        assert process.communicate(timeout=30)[1] == b"Stopped.\n"
    assert not any(tmp_path.iterdir())


def test_ctrl_c_stops_a_fit_that_would_take_hours():
    code = """
import numpy as np, prewhiten
frames = np.random.default_rng(0).random((4000, 1, 32, 32))
cases, fit = np.broadcast_to(frames, (4000, 30_000, 32, 32)), prewhiten.fit
print(flush=True)
fit(cases, cases[1:], read_noise=1)
"""
    with subprocess.Popen(
        [sys.executable, "-c", code],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"PREWHITEN_BACKEND": "portable"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            process.stdout.readline()
            time.sleep(1.5)
            process.send_signal(signal.SIGINT)
            errors = process.communicate(timeout=30)[1]
        finally:
            process.kill()
    assert "KeyboardInterrupt" in errors
