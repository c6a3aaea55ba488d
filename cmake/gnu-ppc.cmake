# Debian's cross compiler for a Cell with a 32-bit userland.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR ppc)
set(CMAKE_C_COMPILER powerpc-linux-gnu-gcc)
# No -mcpu: QEMU runs 32-bit programs only on 32-bit CPUs, and the same code must run on both.
set(CMAKE_C_FLAGS_INIT "-mtune=cell")
