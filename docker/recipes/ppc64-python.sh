#!/usr/bin/env bash
# ppc64-python.sh PREFIX: CPython 3.11 for big-endian ppc64, with static zlib and libffi.
# It is unoptimised, since the tests spend less time in it than optimising would take.
set -euo pipefail
prefix=$1
host=powerpc64-linux-gnu
# shellcheck source=docker/debian.sh
source "$(dirname "$0")/../debian.sh"

apt_get_from deb-src bookworm source --download-only python3.11 libffi zlib
unpack libffi_*.orig.tar.gz libffi
unpack zlib_*.orig.tar.bz2 zlib
unpack python3.11_*.orig.tar.gz python

(
  cd libffi
  ./configure --host=$host --prefix="$prefix" --disable-shared --with-pic --disable-docs \
    --disable-multi-os-directory CFLAGS=-O1
  make install
)
(
  cd zlib
  CHOST=$host CFLAGS="-O1 -fPIC" ./configure --static --prefix="$prefix"
  make install
)

cd python
# Debian's cross compiler also sees the host's headers, so some of these would seem to be available.
cat >Modules/Setup.local <<'MODULES'
*disabled*
_bz2 _crypt _curses _curses_panel _dbm _gdbm _hashlib _lzma _sqlite3 _ssl _tkinter _uuid nis readline
_codecs_cn _codecs_hk _codecs_iso2022 _codecs_jp _codecs_kr _codecs_tw _decimal audioop ossaudiodev
MODULES
PKG_CONFIG_LIBDIR=$prefix/lib/pkgconfig ./configure --host=$host --build="$(./config.guess)" \
  --prefix="$prefix" --with-build-python=/usr/bin/python3.11 --without-ensurepip \
  --without-static-libpython --disable-test-modules --disable-ipv6 \
  ac_cv_file__dev_ptmx=yes ac_cv_file__dev_ptc=no \
  OPT="-DNDEBUG -fwrapv -O0" CPPFLAGS="-I$prefix/include" LDFLAGS="-L$prefix/lib"
make
# Installing would compile the library at three levels of optimisation; one is enough. Bytecode
# does not depend on byte order, and the host makes it far faster than an emulator.
make -j1 install COMPILEALL_OPTS=--help
/usr/bin/python3.11 -m compileall -q -j0 -x 'lib2to3|idlelib' "$prefix/lib/python3.11"

# CPython's build only warns of a module that it could not make.
qemu-ppc64 -L /usr/$host "$prefix/bin/python3.11" -c 'import ctypes, mmap, zlib'
