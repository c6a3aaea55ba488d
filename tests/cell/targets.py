"""Building the C code for each architecture, and running it under QEMU."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "prewhiten"

EMULATORS = {
    # QEMU has no Cell. The 970 is nearest, and rejects the later instructions that a Cell lacks.
    "ppc64": ("qemu-ppc64", "-cpu", "970", "-L", CACHE / "ppc64-sysroot"),
    "ppc": ("qemu-ppc", "-cpu", "7400", "-L", "/usr/powerpc-linux-gnu"),
    "aarch64": ("qemu-aarch64", "-cpu", "cortex-a53", "-L", "/usr/aarch64-linux-gnu"),
    "x86_64": ("qemu-x86_64", "-cpu", "Nehalem"),  # no AVX
    # It stands in for the PPU where a test needs Python, which Debian's mirrors lack for ppc64.
    "s390x": ("qemu-s390x", "-L", CACHE / "s390x-python"),
}
BIG_ENDIAN_PYTHON = CACHE / "s390x-python/usr/bin/python3"


@dataclass(frozen=True)
class Target:
    """A finished build for one architecture."""

    name: str
    build: Path

    def run(self, program, *arguments, spes=None, env=None, timeout=600):
        """Run `program`, absolute or relative to the build, and return the finished process.

        With `spes`, it finds the simulator as libspe2, with that many SPEs. Otherwise it finds no
        libspe2. `env` adds to its environment.
        """
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("LD_", "PYTHON", "SPUSIM_", "PREWHITEN_"))
        }
        simulator = {"LD_LIBRARY_PATH": self.build / "tests/spusim", "SPUSIM_SPES": spes}
        added = ({} if spes is None else simulator) | (env or {})
        return subprocess.run(
            [*EMULATORS[self.name], self.build / program, *map(str, arguments)],
            env=inherited | {name: str(value) for name, value in added.items()},
            capture_output=True,
            text=True,
            timeout=timeout,
            check=False,
        )


def spu_compiler():
    return os.environ.get("SPU_CC") or CACHE / "spu/bin/spu-elf-gcc"


def cmake(*arguments, env=None):
    command = ["cmake", *map(str, arguments)]
    succeeded(subprocess.run(command, env=env, capture_output=True, text=True, check=False))


def build_target(name):
    """Build everything, tests included, in build/`name`.

    PREWHITEN_SPU_ELF in the environment puts another compiler's SPU program under test.
    """
    build = ROOT / "build" / name
    options = ["-DPREWHITEN_TESTS=ON"]
    if name != "x86_64":
        options.append(f"-DCMAKE_TOOLCHAIN_FILE={ROOT}/cmake/gnu-{name}.cmake")
    if name in ("ppc64", "ppc", "s390x"):
        prebuilt = os.environ.get("PREWHITEN_SPU_ELF")
        # An earlier run may have had another program: drop its file, and its cached option.
        (build / "prewhiten-spu.elf").unlink(missing_ok=True)
        options.append(f"-DPREWHITEN_SPU_ELF={Path(prebuilt).resolve() if prebuilt else ''}")
        options.append(f"-DPREWHITEN_SPU_CC={spu_compiler()}")
    cmake("-S", ROOT, "-B", build, *options)
    cmake("--build", build, "--parallel", os.cpu_count())
    return Target(name, build)


def succeeded(process):
    """The standard output of a process that must have exited with 0."""
    assert process.returncode == 0, (
        f"{process.args} exited with {process.returncode}:\n{process.stdout}{process.stderr}"
    )
    return process.stdout


def instructions_in(log):
    """How many SPU instructions the simulator recorded in the file that SPUSIM_REPORT named."""
    lines = log.read_text().splitlines() if log.exists() else []
    return sum(json.loads(line)["instructions"] for line in lines)
