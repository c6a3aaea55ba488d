"""Assembles SPU programs and runs them on a native build of the simulator, through ctypes."""

import ctypes
import json
import os
import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from pathlib import Path
from unittest import mock

import numpy as np

from cell.targets import ROOT, cmake, spu_compiler, succeeded

SOURCES = Path(__file__).parent
EVENTS_ENABLE = 0x1000
DEFAULT_ENTRY = 0xFFFFFFFF
ALL_BLOCKING, ANY_BLOCKING, ANY_NONBLOCKING = 1, 2, 3
LARGEST_DMA = 16384
HOST_BYTES = 0x10000
TIMEOUT = 30


class Reason(IntEnum):
    EXIT = 1
    SIGNAL = 2
    ERROR = 3
    EXCEPTION = 4
    FATAL = 5
    CALLBACK = 6
    ISOLATION = 7


SUCCESS = (Reason.EXIT, 0)


class ProgramHandle(ctypes.Structure):
    _fields_ = (("size", ctypes.c_uint), ("image", ctypes.c_char_p), ("toe", ctypes.c_void_p))


@cache
def library():
    build = ROOT / "build/spusim-host"
    cmake("-S", SOURCES, "-B", build)
    cmake("--build", build)
    loaded = ctypes.CDLL(str(build / "libspe2.so.2"), use_errno=True)
    loaded.spe_context_create.restype = ctypes.c_void_p
    return loaded


@cache
def assemble(source, entry="_start"):
    """The ELF image of `source`, between the prelude and an exit. It starts 16-byte aligned."""
    prelude = (SOURCES / "programs/prelude.s").read_text()
    with tempfile.TemporaryDirectory() as folder:
        text, image = Path(folder, "program.s"), Path(folder, "program.elf")
        text.write_text(f"{prelude}\n.balign 16\n.globl _start\n_start:\n{source}\nexit\n")
        command = [spu_compiler(), "-nostdlib", f"-Wl,-e,{entry}", text, "-o", image]
        succeeded(subprocess.run(command, capture_output=True, text=True, check=False))
        return image.read_bytes()


@contextmanager
def session(**settings):
    """Set SPUSIM_<NAME> for each setting, and yield a list that receives the reports at the end."""
    environment = {name: text for name, text in os.environ.items() if "SPUSIM_" not in name}
    environment |= {f"SPUSIM_{name.upper()}": str(value) for name, value in settings.items()}
    reports = []
    with (
        tempfile.NamedTemporaryFile("r") as log,
        mock.patch.dict(os.environ, environment | {"SPUSIM_REPORT": log.name}, clear=True),
    ):
        yield reports
        reports.extend(map(json.loads, log))


def checked(result):
    if result is None or result == -1:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


class Context:
    """One SPU, with host memory at argp. Leaving a `with` block waits for it and destroys it."""

    def __init__(self, flags=EVENTS_ENABLE):
        self.pointer = ctypes.c_void_p(checked(library().spe_context_create(flags, None)))
        self.entry = ctypes.c_uint(DEFAULT_ENTRY)
        self.thread = self.stop = self.result = self.errno = None
        # Aligned to its size, so that no offset carries into the address's high word.
        spare = np.zeros(2 * HOST_BYTES, np.uint8)
        self.memory = spare[-spare.ctypes.data % HOST_BYTES :][:HOST_BYTES]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.thread:
            self.join()
        self.destroy()

    def destroy(self):
        checked(library().spe_context_destroy(self.pointer))

    def load(self, image):
        handle = ProgramHandle(ctypes.sizeof(ProgramHandle), image, None)
        checked(library().spe_program_load(self.pointer, ctypes.byref(handle)))
        return self

    def start(self, envp=0):
        self.thread = threading.Thread(target=self._run, args=(envp,), daemon=True)
        self.thread.start()
        return self

    def _run(self, envp):
        info = (ctypes.c_int * 6)()  # spe_stop_info_t: the reason at byte 0, its code at byte 8
        arguments = ctypes.c_void_p(self.memory.ctypes.data), ctypes.c_void_p(envp)
        entry = ctypes.byref(self.entry)
        self.result = library().spe_context_run(self.pointer, entry, 0, *arguments, info)
        self.errno = ctypes.get_errno()
        self.stop = info[0], info[2]

    def join(self):
        """The stop's reason and code."""
        self.thread.join(TIMEOUT)
        assert not self.thread.is_alive(), "the SPU did not stop"
        return self.stop

    def send(self, *words, behavior=ALL_BLOCKING):
        array = (ctypes.c_uint * len(words))(*words)
        return checked(library().spe_in_mbox_write(self.pointer, array, len(words), behavior))

    def poll(self):
        word = ctypes.c_uint()
        count = checked(library().spe_out_mbox_read(self.pointer, ctypes.byref(word), 1))
        return word.value if count else None

    def receive(self):
        deadline = time.monotonic() + TIMEOUT
        while (word := self.poll()) is None:
            assert time.monotonic() < deadline, f"no reply; the stop is {self.stop}"
        return word


@dataclass(frozen=True)
class Outcome:
    stop: tuple[int, int]
    memory: bytes
    report: dict


def run(source, *, entry="_start", memory=b"", spes=1):
    """Run a program that uses no mailbox, with `memory` at argp."""
    with session(spes=spes) as reports, Context() as spu:
        spu.memory[: len(memory)] = np.frombuffer(memory, np.uint8)
        spu.load(assemble(source, entry)).start()
    return Outcome(spu.stop, spu.memory.tobytes(), reports[0])


def evaluate(cases):
    """Run each (code, {register: 128-bit input}, output register), and return the outputs."""
    lines = []
    for index, (code, inputs, output) in enumerate(cases):
        for register, value in inputs.items():
            data = ", ".join(map(str, value.to_bytes(16)))
            lines.append(f".data; .balign 16; 9: .byte {data}; .text; lqa ${register}, 9b")
        lines += [code, f"stqa ${output}, buffer + {16 * index}"]
    # Cases may use any register, so argp is kept in the local store.
    lines = ["stqa $4, data_end - 16", *lines, "lqa $4, data_end - 16"]
    size = 16 * len(cases)
    for done in range(0, size, LARGEST_DMA):
        lines.append(f"dma PUT, buffer+{done}, {done}, {min(LARGEST_DMA, size - done)}")
    outcome = run("\n".join([*lines, "wait"]))
    assert outcome.stop == SUCCESS
    return [int.from_bytes(outcome.memory[i : i + 16]) for i in range(0, size, 16)]
