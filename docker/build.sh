#!/usr/bin/env bash
# build.sh TOOLCHAIN_FILE OUTPUT: the Cell's library, header, SPU program, self-test and wheel.
# PREWHITEN_SPU_CC or PREWHITEN_SPU_ELF in the environment says where the SPU program comes from.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
CMAKE_TOOLCHAIN_FILE=$(realpath --canonicalize-existing "$1")
export CMAKE_TOOLCHAIN_FILE
output=$(realpath --canonicalize-missing "$2")
scratch=$(mktemp --directory)
trap 'rm -rf "$scratch"' EXIT

cmake -S "$root" -B "$scratch/build"
cmake --build "$scratch/build" --parallel "$(nproc)"
mkdir -p "$output"
cp "$scratch"/build/{libprewhiten.so,prewhiten-spu.elf,prewhiten-selftest} \
  "$root/csrc/prewhiten.h" "$output"

# The wheel's tag would otherwise name this machine. Byte 4 of an ELF file is 2 for 64 bits.
platform=linux-ppc
(($(od -An -tu1 -j4 -N1 "$output/libprewhiten.so") != 2)) || platform=linux-ppc64

# The wheel embeds the very SPU program that lies beside it. The host's strip cannot read PowerPC.
# Building runs none of the package's code, so Debian 12's Python will do, though too old to use it.
python3 -m venv "$scratch/venv"
_PYTHON_HOST_PLATFORM=$platform PREWHITEN_SPU_ELF=$output/prewhiten-spu.elf \
  "$scratch/venv/bin/pip" wheel --no-deps --ignore-requires-python \
  --config-settings install.strip=false --wheel-dir "$output" "$root"
