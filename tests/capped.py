"""Run the commands on standard input under a memory cap, and print how each ended as JSON."""

import gc
import json
import resource
import sys

from click.testing import CliRunner

from prewhiten.cli import main

CAP = 2 << 30  # bytes of address space


def ending(command):
    gc.collect(1)  # an earlier traceback may hold what its command had read
    result = CliRunner().invoke(main, command)
    return result.exit_code, result.stderr


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP))
    resource.setrlimit(resource.RLIMIT_CPU, (300, 300))  # ends a hang
    json.dump({line: ending(line) for line in sys.stdin.read().splitlines()}, sys.stdout)
