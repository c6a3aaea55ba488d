#!/usr/bin/python3
"""ppc64-sysroot.py PREFIX: Debian's ppc64 libraries, patched to run on QEMU's PowerPC 970.

The 970 is QEMU's nearest CPU to the Cell's PPU, and rejects the later instructions that the PPU
lacks. It differs from the PPU in two ways that glibc meets. The copy is for tests only.
"""

import re
import struct
import subprocess
import sys
from pathlib import Path

LIBRARIES = Path("/usr/powerpc64-linux-gnu/lib")
PATCHED = ("ld64.so.1", "libc.so.6", "libm.so.6")
INSTRUCTION = re.compile(r"^ *(\w+):\t((?:\w\w ){4})\t(dcbz|mffscrni?|mffsl)\s", re.MULTILINE)


def replacement(mnemonic: str, word: int) -> int:
    if mnemonic == "dcbz":
        # It clears 32 bytes where glibc expects 128, so memset would leave gaps. dcbzl clears 128.
        return word | 1 << 21
    # CPUs before POWER9 ignore these bits and execute plain mffs. QEMU 7.2 traps instead.
    return word & ~(0x3FF << 11)


def patched(library: Path) -> bytes:
    image = bytearray(library.read_bytes())
    listing = subprocess.check_output(["powerpc64-linux-gnu-objdump", "-d", library], text=True)
    for address, code, mnemonic in INSTRUCTION.findall(listing):
        offset = int(address, 16)
        if image[offset : offset + 4] != bytes.fromhex(code):
            sys.exit(f"{library}: address {address} is not also an offset in the file")
        (word,) = struct.unpack_from(">I", image, offset)
        struct.pack_into(">I", image, offset, replacement(mnemonic, word))
    return bytes(image)


def main(prefix: Path) -> None:
    (prefix / "lib").mkdir()
    (prefix / "lib64").symlink_to("lib")
    for library in LIBRARIES.glob("*.so.*"):
        copy = prefix / "lib" / library.name
        if library.name in PATCHED:
            copy.write_bytes(patched(library))
        else:
            copy.symlink_to(library)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
