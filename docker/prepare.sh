#!/usr/bin/env bash
# Install and cache, on Debian 12 for x86-64, what building and testing for the Cell needs.
#
#   prepare.sh            everything that `make test-cell` uses
#   prepare.sh PART...    only those parts:
#       ppu      the ppc64 cross compiler, QEMU, and a C library that works on its CPU
#       spu      spu-elf-gcc; GCC9_TARBALL names a GCC 9 release to use in place of Debian 11's
#       others   cross compilers for 32-bit PowerPC and for AArch64
#       python   a big-endian Python, with NumPy, cffi and MPI, and the cross compiler for it
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/prewhiten
# shellcheck source=docker/debian.sh
source "$here/debian.sh"

declare -A packages=(
  [ppu]="gcc-powerpc64-linux-gnu libc6-dev-ppc64-cross cmake make python3 qemu-user"
  [spu]="g++ make bison flex m4 xz-utils libgmp-dev libmpc-dev libmpfr-dev zlib1g-dev"
  [others]="gcc-powerpc-linux-gnu libc6-dev-powerpc-cross gcc-aarch64-linux-gnu libc6-dev-arm64-cross"
  [python]="gcc-s390x-linux-gnu libc6-dev-s390x-cross gcc libc6-dev python3-venv qemu-user"
)

# cached NAME RECIPE [INPUT...]
# Run a recipe in a scratch folder, to fill $cache/NAME. The stamp is a digest of the recipe and its
# input files, and is written last, so that a changed or interrupted build starts again.
cached() (
  local name=$1 recipe=$here/recipes/$2 digest started=$SECONDS
  local prefix=$cache/$name scratch=$cache/$name.build log=$cache/$name.log
  digest=$(cat "$recipe" "${@:3}" | sha256sum)

  exec 9>"$cache/$name.lock"
  flock 9
  [[ -f $prefix/stamp && $(<"$prefix/stamp") == "$digest" ]] && return

  echo "Building $name; the log is $log"
  rm -rf "$prefix" "$scratch"
  mkdir "$prefix" "$scratch"
  if ! (cd "$scratch" && MAKEFLAGS=-j$(nproc) "$recipe" "$prefix") >"$log" 2>&1; then
    tail -n 40 "$log" >&2
    echo "Could not build $name; see $log" >&2
    return 1
  fi
  rm -rf "$scratch"
  echo "$digest" >"$prefix/stamp"
  echo "Built $name in $((SECONDS - started)) s"
)

build_spu() {
  cached spu spu-toolchain.sh ${GCC9_TARBALL:+"$GCC9_TARBALL"}
}

build_python() {
  cached s390x-python s390x-python.sh
  cached s390x-mpi s390x-mpi.sh "$cache/s390x-python/stamp"
}

(($#)) || set -- ppu spu others python
wanted=()
for part; do
  if [[ ! -v packages[$part] ]]; then
    echo "Unknown part '$part'; choose from: ${!packages[*]}" >&2
    exit 2
  fi
  read -ra names <<<"${packages[$part]}"
  wanted+=("${names[@]}")
done
[[ -z ${GCC9_TARBALL:-} ]] || GCC9_TARBALL=$(realpath --canonicalize-existing "$GCC9_TARBALL")

install_missing "${wanted[@]}"
mkdir -p "$cache"
if [[ " $* " == *" ppu "* ]]; then
  cached ppc64-sysroot ppc64-sysroot.py /usr/powerpc64-linux-gnu/lib/*.so.*
fi

# Side by side, since each spends much of its time on one core.
builds=()
for part; do
  if [[ $part == spu || $part == python ]]; then
    "build_$part" &
    builds+=($!)
  fi
done
status=0
for build in "${builds[@]}"; do wait "$build" || status=1; done
exit $status
