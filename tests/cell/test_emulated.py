"""The C tests and the self-test, on each architecture under QEMU."""

import os
import re

import pytest

from cell.targets import ROOT, Target, cmake, instructions_in, succeeded

pytestmark = pytest.mark.cell

on_both_userlands = pytest.mark.parametrize("name", ["ppc64", "ppc"])
on_one_and_six_spes = pytest.mark.parametrize("spes", [1, 6])
WITHOUT_SPES = {
    "ppc64": ["portable"],
    "ppc": ["portable"],
    "x86_64": ["sse2", "portable"],
    "aarch64": ["neon", "portable"],
}


def backends_that_pass_c_tests(built, **options):
    """The back ends that the library offered, with its choice first."""
    output = succeeded(built.run("tests/c/test_library", **options))
    assert re.search(r"^[1-9]\d* passed, 0 failed$", output, re.MULTILINE), output
    return re.findall(r"^back end: (\w+)$", output, re.MULTILINE)


def backends_that_pass_selftest(built, **options):
    output = succeeded(built.run("prewhiten-selftest", "--quick", **options))
    return re.findall(r"^(\w+) +Gram .* ok$", output, re.MULTILINE)


@pytest.mark.parametrize("name", WITHOUT_SPES)
def test_c_tests_pass_on_the_main_processor(target, name):
    assert backends_that_pass_c_tests(target(name)) == WITHOUT_SPES[name]


@pytest.mark.parametrize("name", WITHOUT_SPES)
def test_selftest_passes_on_the_main_processor(target, name):
    assert backends_that_pass_selftest(target(name)) == WITHOUT_SPES[name]


@on_both_userlands
@on_one_and_six_spes
def test_c_tests_pass_on_spus(target, report, tmp_path, name, spes):
    log = tmp_path / "passes.jsonl"
    backends = backends_that_pass_c_tests(target(name), spes=spes, env={"SPUSIM_REPORT": log})
    assert backends == ["spu", "portable"]
    assert instructions_in(log) > 0
    report(instructions=instructions_in(log))


@on_both_userlands
@on_one_and_six_spes
def test_selftest_passes_on_spus(target, report, tmp_path, name, spes):
    log = tmp_path / "passes.jsonl"
    backends = backends_that_pass_selftest(target(name), spes=spes, env={"SPUSIM_REPORT": log})
    assert backends == ["spu", "portable"]
    assert instructions_in(log) > 0
    report(instructions=instructions_in(log))


def test_a_build_without_an_spu_compiler_embeds_a_prebuilt_program(target, tmp_path):
    # The program comes from the 64-bit build and serves the 32-bit one. The loader ignores the
    # bytes after it, which tell it from any program that this build could have compiled.
    program = (target("ppc64").build / "prewhiten-spu.elf").read_bytes() + b"a prebuilt program"
    prebuilt, build = tmp_path / "prebuilt.elf", tmp_path / "build"
    prebuilt.write_bytes(program)
    environment = {"PREWHITEN_SPU_ELF": str(prebuilt), "PREWHITEN_SPU_CC": "/bin/false"}
    toolchain = f"-DCMAKE_TOOLCHAIN_FILE={ROOT}/cmake/gnu-ppc.cmake"
    cmake("-S", ROOT, "-B", build, toolchain, env=os.environ | environment)
    cmake("--build", build, "--parallel", os.cpu_count())

    assert program in (build / "libprewhiten.so").read_bytes()
    simulator = {"LD_LIBRARY_PATH": target("ppc").build / "tests/spusim"}
    assert "spu" in backends_that_pass_selftest(Target("ppc", build), spes=2, env=simulator)
