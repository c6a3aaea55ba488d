#!/usr/bin/env bash
# s390x-python.sh PREFIX: a root for QEMU, with Debian's big-endian Python, NumPy, cffi and MPICH.
#
# A PS3 runs Debian's port to ppc64, which ordinary mirrors lack. They have the same packages for
# s390x, which has the same byte order and word size. Forky takes its versions from sid, and stays
# on the mirrors once it is released.
set -euo pipefail
prefix=$1
libraries=$prefix/usr/lib/s390x-linux-gnu
# shellcheck source=docker/debian.sh
source "$(dirname "$0")/../debian.sh"

unpack_all() {
  local package
  for package; do dpkg --extract "$package" "$prefix"; done
}

apt_get_from deb forky:s390x install --download-only --assume-yes --no-install-recommends \
  python3-numpy python3-cffi libmpich12
unpack_all apt-*/archives/*.deb
# Headers for mpi4py, without the compilers that their packages depend on.
apt_get_from deb forky:s390x download "lib$(readlink "$prefix/usr/bin/python3")-dev" libmpich-dev
unpack_all ./*.deb

# Links that installing would make.
ln -s usr/lib "$prefix/lib"
ln -s blas/libblas.so.3 lapack/liblapack.so.3 "$libraries"

python3 -m venv venv
venv/bin/pip install --no-compile --target "$prefix/usr/lib/python3/dist-packages" \
  click threadpoolctl tqdm

qemu-s390x -L "$prefix" "$prefix/usr/bin/python3" -I -c 'import cffi, click, numpy.linalg, tqdm'
