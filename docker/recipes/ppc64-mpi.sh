#!/usr/bin/env bash
# ppc64-mpi.sh PREFIX: mpi4py for the CPython beside PREFIX, with an unoptimised MPICH linked in.
# It talks over TCP, and has no launcher of its own: the host's mpiexec from MPICH starts it.
set -euo pipefail
prefix=$1
python=$(dirname "$prefix")/ppc64-python
mpich=$PWD/installed
host=powerpc64-linux-gnu
# shellcheck source=docker/debian.sh
source "$(dirname "$0")/../debian.sh"

# Cython works while MPICH's configure script, which uses one core, runs.
(
  /usr/bin/python3.11 -m venv venv
  venv/bin/pip download --no-deps --no-binary mpi4py mpi4py==4.1.2
  unpack mpi4py-*.tar.gz mpi4py
  venv/bin/pip install --requirement mpi4py/conf/requirements-build-cython.txt
  cd mpi4py
  ../venv/bin/python conf/cythonize.py
) &
cythonize=$!

apt_get_from deb-src bookworm source --download-only mpich
unpack mpich_*.orig.tar.xz mpich --exclude='*/modules/libfabric' --exclude='*/modules/ucx' \
  --exclude='*/modules/yaksa' --exclude='*/test/mpi' --exclude='*/man' --exclude='*/www'
(
  cd mpich
  ./configure --host=$host --prefix="$mpich" --disable-shared --with-pic --enable-fast=O0 \
    --with-device=ch3:sock --with-datatype-engine=dataloop --with-pm=no --without-hwloc \
    --disable-fortran --disable-cxx --disable-romio --disable-dependency-tracking CFLAGS=-pipe
  make
  make -j1 install
)
wait $cythonize

# mpi4py expects these functions of MPICH, which leaves them out with Fortran.
missing=(-DPyMPI_MISSING_MPI_{Status_{c2f,f2c},Type_create_f90_{integer,real,complex}})
cp -r mpi4py/src/mpi4py "$prefix"
"$mpich/bin/mpicc" -shared -fPIC -pipe -Wl,--strip-all "${missing[@]}" \
  -I"$python/include/python3.11" -Impi4py/src mpi4py/src/mpi4py/MPI.c -o "$prefix/mpi4py/MPI.so"
rm -r "$prefix"/mpi4py/MPI.{c,src}
venv/bin/python -m compileall -q "$prefix"

# A symbol that the library lacks would show only on import.
PYTHONPATH=$prefix qemu-ppc64 -L /usr/$host "$python/bin/python3.11" -c 'import mpi4py.MPI'
