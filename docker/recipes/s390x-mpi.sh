#!/usr/bin/env bash
# s390x-mpi.sh PREFIX: an unoptimised mpi4py, for the Python and MPICH beside PREFIX.
# Debian's is built for Open MPI, whose ranks the host's mpiexec from MPICH cannot start.
set -euo pipefail
prefix=$1
root=$(dirname "$prefix")/s390x-python
# shellcheck source=docker/debian.sh
source "$(dirname "$0")/../debian.sh"

python3 -m venv venv
venv/bin/pip download --no-deps --no-binary mpi4py mpi4py==4.1.2
unpack mpi4py-*.tar.gz mpi4py
venv/bin/pip install --requirement mpi4py/conf/requirements-build-cython.txt
venv/bin/python mpi4py/conf/cythonize.py

cp -r mpi4py/src/mpi4py "$prefix"
s390x-linux-gnu-gcc -shared -fPIC -pipe -Wl,--strip-all -Impi4py/src \
  -I"$root/usr/include/$(readlink "$root/usr/bin/python3")" \
  -I"$root/usr/include/s390x-linux-gnu/mpich" -idirafter "$root/usr/include" \
  mpi4py/src/mpi4py/MPI.c "$root/usr/lib/s390x-linux-gnu/libmpich.so.12" -o "$prefix/mpi4py/MPI.so"
rm -r "$prefix"/mpi4py/MPI.{c,src}

# A symbol that the library lacks would show only on import.
MPI4PY_RC_INITIALIZE=false PYTHONPATH=$prefix \
  qemu-s390x -L "$root" "$root/usr/bin/python3" -s -c 'import mpi4py.MPI'
