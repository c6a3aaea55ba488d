#!/usr/bin/env bash
# ppc64-packages.sh PREFIX: cffi and the pure-Python dependencies, for the CPython beside PREFIX.
set -euo pipefail
prefix=$1
python=$(dirname "$prefix")/ppc64-python

/usr/bin/python3.11 -m venv venv
venv/bin/pip install --target "$prefix" click pycparser threadpoolctl tqdm

# cffi is one C file and a Python package, which is simpler to build here than through setuptools.
venv/bin/pip download --no-deps --no-binary cffi cffi==1.17.1
tar --extract --no-same-owner --file cffi-*.tar.gz
powerpc64-linux-gnu-gcc -shared -fPIC -DFFI_BUILDING=1 -DUSE__THREAD -DHAVE_SYNC_SYNCHRONIZE \
  -I"$python/include" -I"$python/include/python3.11" cffi-*/src/c/_cffi_backend.c \
  -L"$python/lib" -lffi -o "$prefix/_cffi_backend.so"
cp -r cffi-*/src/cffi "$prefix"
venv/bin/python -m compileall -q "$prefix/cffi"
