"""The SPU program's modelled speed, and what the PPU back end does when the SPUs fail."""

import hashlib
import json
import re
from functools import cache

import pytest

from cell.targets import succeeded

pytestmark = pytest.mark.cell

CASES, PIXELS, BLOCK = 512, 768, 512
PEAK_FLOP_A_CYCLE = 4 / 7  # one two-lane multiply-add in 7 cycles
USEFUL_FLOP = {"gram": CASES * (CASES + 1) * PIXELS, "block": 2 * BLOCK**2 * CASES}


@pytest.fixture(scope="module")
def cycles(target, report, tmp_path_factory):
    """cycles(spes) verifies each pass at the paper's L, and gives its modelled elapsed cycles."""
    ppc64 = target("ppc64")
    program = (ppc64.build / "prewhiten-spu.elf").read_bytes()
    assert program in (ppc64.build / "libprewhiten.so").read_bytes()
    report(elf_sha256=hashlib.sha256(program).hexdigest())

    @cache
    def measure(spes):
        log = tmp_path_factory.mktemp("cycles") / "passes.jsonl"
        options = f"--backend spu --cases {CASES} --pixels {PIXELS} --block {BLOCK}".split()
        run = ppc64.run("prewhiten-selftest", *options, spes=spes, env={"SPUSIM_REPORT": log})
        error = float(re.search(r"error (\S+)", succeeded(run))[1])
        passes = [
            one for one in map(json.loads, log.read_text().splitlines()) if one["instructions"]
        ]
        assert [one["spes"] for one in passes] == [spes] * 3
        report(error=error, instructions=sum(one["instructions"] for one in passes))
        names = ("gram", "projection", "block")
        return {name: one["cycles"] for name, one in zip(names, passes, strict=True)}

    return measure


@pytest.mark.parametrize("kernel", ["gram", "block"])
def test_six_spus_run_near_their_peak(cycles, report, kernel):
    share = USEFUL_FLOP[kernel] / (6 * PEAK_FLOP_A_CYCLE * cycles(6)[kernel])
    report(**{f"{kernel}_share_of_peak": share})
    assert 0.85 <= share < 1


@pytest.mark.parametrize("kernel", ["gram", "block"])
def test_six_spus_are_nearly_six_times_one(cycles, report, kernel):
    speedup = cycles(1)[kernel] / cycles(6)[kernel]
    report(**{f"{kernel}_speedup_on_six": speedup})
    assert 5.7 <= speedup <= 6


@pytest.mark.parametrize("name", ["ppc64", "ppc"])
@pytest.mark.parametrize(
    ("failure", "message"),
    [
        ("load", "could not start the SPU program"),
        ("exit", "stopped before its work was done"),
        ("signal", "stopped before its work was done"),
        ("error", "invalid instruction"),
        ("exception", "DMA transfer failed"),
        ("fatal", "system reported an error"),
        ("callback", "system reported an error"),
        ("isolation", "system reported an error"),
    ],
)
def test_each_stop_reason_becomes_a_status(target, name, failure, message):
    options = ["--quick", "--backend", "spu"]
    run = target(name).run("prewhiten-selftest", *options, spes=3, env={"SPUSIM_FAIL": failure})
    assert run.returncode == 1
    assert message in run.stdout


@pytest.mark.parametrize(
    ("spes", "environment", "reason"),
    [
        (None, {}, "libspe2.so.2 could not be loaded"),
        (0, {}, "no usable SPE"),
        (6, {"SPUSIM_FAIL": "create"}, "spufs is mounted"),
    ],
)
def test_without_spus_the_ppu_works_and_says_why(target, spes, environment, reason):
    def selftest(*options):
        return target("ppc64").run(
            "prewhiten-selftest", "--quick", *options, spes=spes, env=environment
        )

    assert re.search(f"back end is portable: .*{reason}", succeeded(selftest()))
    assert "cannot run the back end" in selftest("--backend", "spu").stdout
