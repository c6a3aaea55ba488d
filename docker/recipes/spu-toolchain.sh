#!/usr/bin/env bash
# spu-toolchain.sh PREFIX: binutils, GCC 9 (the last with the SPU target) and libgcc for spu-elf.
# There is no C library, because the SPU program is freestanding.
set -euo pipefail
prefix=$1
# shellcheck source=docker/debian.sh
source "$(dirname "$0")/../debian.sh"
export PATH=$prefix/bin:$PATH

# The tools only compile one small program, so optimising them would cost more time than it saves.
common=(--target=spu-elf --prefix="$prefix" --disable-nls --with-system-zlib CFLAGS=-O0 CXXFLAGS=-O0)

apt_get_from deb bookworm download binutils-source
dpkg --extract binutils-source_*.deb packages
unpack packages/usr/src/binutils/binutils-*.tar.xz binutils

if [[ -z ${GCC9_TARBALL:-} ]]; then
  if ! apt_get_from deb bullseye download gcc-9-source; then
    echo "The mirror lacks Debian 11's gcc-9-source. Set GCC9_TARBALL to a GCC 9 release." >&2
    exit 1
  fi
  dpkg --extract gcc-9-source_*.deb packages
  GCC9_TARBALL=$(echo packages/usr/src/gcc-9/gcc-9*.tar.xz)
fi
unpack "$GCC9_TARBALL" gcc --exclude='*/gcc/testsuite' --exclude='*/gcc/ada' \
  --exclude='*/libgo' --exclude='*/libphobos' --exclude='*/libstdc++-v3'

# The SPU's assembler takes directives without a dot, so it reads GCC's "nop 127" as ".nop 127" and
# emits 32 instructions, which puts branch hints out of range.
sed -i '/{"nop", s_nop, 0},/d' binutils/gas/read.c

mkdir binutils-build gcc-build
(
  cd binutils-build
  ../binutils/configure "${common[@]}" --disable-werror --disable-gprof --disable-gprofng \
    --disable-gold --disable-libctf --disable-plugins --without-zstd --without-debuginfod \
    MAKEINFO=true
  make MAKEINFO=true all-binutils all-gas all-ld
  make -j1 MAKEINFO=true install-strip-binutils install-strip-gas install-strip-ld
)

echo 'nop 127' | spu-elf-as -o nop.o
spu-elf-objcopy --output-target=binary nop.o nop.bin
if (($(stat --format=%s nop.bin) != 4)); then
  echo "The assembler does not make one instruction of 'nop 127'." >&2
  exit 1
fi

cd gcc-build
../gcc/configure "${common[@]}" --enable-obsolete --enable-languages=c --enable-checking=release \
  --with-newlib --without-headers --without-isl --disable-multilib --disable-shared \
  --disable-threads --disable-lto --disable-plugin --disable-gcov --disable-libssp \
  --disable-libquadmath --disable-libgomp --disable-libatomic CFLAGS_FOR_TARGET=-O2 MAKEINFO=missing
make all-gcc
# Debian's tarball has stubs for manuals, which cannot be installed.
sed -i '/^install: /,+1{s/install-man//;s/install-info//}' gcc/Makefile
make -j1 install-strip-gcc
make all-target-libgcc
make -j1 install-target-libgcc
