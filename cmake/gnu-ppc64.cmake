# Debian's cross compiler for a Cell with a 64-bit userland (big-endian, ELFv1).
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR ppc64)
set(CMAKE_C_COMPILER powerpc64-linux-gnu-gcc)
# -mcpu=cell may emit ldbrx, which QEMU's nearest CPU lacks. The same code must run on both.
set(CMAKE_C_FLAGS_INIT "-mcpu=970 -mtune=cell")
