#!/usr/bin/env bash
# ppc64-numpy.sh PREFIX: the oldest NumPy that prewhiten supports, without BLAS and unoptimised,
# for the CPython beside PREFIX.
set -euo pipefail
prefix=$1
python=$(dirname "$prefix")/ppc64-python
host=powerpc64-linux-gnu

# Meson learns the names and folders of extension modules by running the target's interpreter.
cat >python <<WRAPPER
#!/bin/sh
exec qemu-ppc64 -L /usr/$host '$python/bin/python3.11' "\$@"
WRAPPER
chmod +x python

cat >cross.ini <<CROSS
[binaries]
c = '$host-gcc'
cpp = '$host-g++'
ar = '$host-ar'
strip = '$host-strip'
python = '$PWD/python'

[host_machine]
system = 'linux'
cpu_family = 'ppc64'
cpu = 'ppc64'
endian = 'big'

[properties]
longdouble_format = 'IBM_DOUBLE_DOUBLE_BE'
needs_exe_wrapper = true
skip_sanity_check = true
CROSS

settings=()
for argument in "--cross-file=$PWD/cross.ini" -Dbuildtype=plain -Ddisable-optimization=true \
  -Dallow-noblas=true -Dblas=none -Dlapack=none; do
  settings+=(--config-settings "setup-args=$argument")
done

/usr/bin/python3.11 -m venv venv
venv/bin/pip install 'pip>=23.1' # the first to take a setting more than once
# The wheel is tagged for the host: pip must not cache it, and it is unzipped instead of installed.
venv/bin/pip wheel --verbose --no-cache-dir --no-deps --no-binary numpy "${settings[@]}" numpy==1.26.4
venv/bin/python -m zipfile --extract numpy-*.whl "$prefix"
venv/bin/python -m compileall -q -j0 -x /tests/ "$prefix"
