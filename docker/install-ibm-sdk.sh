#!/usr/bin/env bash
# install-ibm-sdk.sh PACKAGES PREFIX
# Make the PowerPC-hosted compilers of IBM's SDK 3.1 run on Debian 12 for x86-64, as
# PREFIX/usr/bin/spu-gcc and ppu-gcc43. PACKAGES is a folder that holds the SDK's .deb files.
set -euo pipefail
# shellcheck source=docker/debian.sh
source "$(dirname "$0")/debian.sh"
packages=$(realpath --canonicalize-existing "$1")
prefix=$(realpath --canonicalize-missing "$2")
ppu=powerpc64-linux-gnu

unpack_sdk() {
  local name file
  mkdir -p "$prefix"
  for name in spu-gcc spu-binutils spu-newlib ppu-gcc43 libspe2-devel; do
    file=$(find "$packages" -name "${name}_*.deb" -print -quit)
    if [[ -z $file ]]; then
      echo "$packages has no ${name}_*.deb" >&2
      exit 1
    fi
    dpkg --extract "$file" "$prefix"
  done
}

# GCC 4.3 wants GMP 4's libgmp.so.3. GMP 6 has the same functions, one of them under a new name.
build_gmp() {
  apt_get_from deb-src bookworm source --download-only gmp
  unpack gmp_*.orig.tar.xz gmp
  mkdir -p gmp/doc && touch gmp/doc/Makefile.in # Debian removes the manual, which configure expects
  (cd gmp && ./configure --host=$ppu --disable-assembly --disable-shared --with-pic CFLAGS=-O0)
  make -C gmp -j"$(nproc)" SUBDIRS='mpn mpz mpq mpf printf scanf rand'
  $ppu-gcc -shared -o "$prefix/usr/lib/libgmp.so.3" -Wl,--defsym=__gmpn_sqr_n=__gmpn_sqr \
    -Wl,--whole-archive gmp/.libs/libgmp.a -Wl,--no-whole-archive
}

# emulate PROGRAM ARGUMENTS QEMU...
# Put a script in the place of a PowerPC program, so that the compiler drivers can start their
# passes without binfmt_misc. The program keeps its name, from which a driver finds its files.
emulate() {
  mv "$1" "$1.ppc"
  cat >"$1" <<SCRIPT
#!/bin/sh
exec ${*:3} -0 '$1' '$1.ppc' $2 "\$@"
SCRIPT
  chmod +x "$1"
}

install_missing gcc libc6-dev m4 xz-utils make qemu-user gcc-$ppu libc6-dev-ppc64-cross \
  libc6-powerpc-cross
unpack_sdk

scratch=$(mktemp --directory)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
build_gmp

for program in "$prefix"/usr/{bin/spu-{gcc,as,ld,objdump,size},spu/bin/*,libexec/gcc/spu/*/*}; do
  [[ -d $program ]] || emulate "$program" "" qemu-ppc -L /usr/powerpc-linux-gnu
done

qemu64=(qemu-ppc64 -L "/usr/$ppu" -E "LD_LIBRARY_PATH='$prefix/usr/lib'")
for program in "$prefix"/usr/libexec/gcc/powerpc64-linux/*/{cc1,collect2}; do
  emulate "$program" "" "${qemu64[@]}"
done
# The driver expects to be on a Cell, so it is told where Debian keeps the C library for ppc64.
emulate "$prefix/usr/bin/ppu-gcc43" \
  "-isystem /usr/$ppu/include -isystem '$prefix/usr/include' -B /usr/$ppu/lib/ -B /usr/$ppu/bin/" \
  "${qemu64[@]}"
