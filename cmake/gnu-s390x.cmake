# Debian's cross compiler for s390x, which stands in for the PPU where the tests need a big-endian
# Python. The PPU's back end is plain C, so here too it can drive the SPU simulator.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR s390x)
set(CMAKE_C_COMPILER s390x-linux-gnu-gcc)
set(TARGET_IS_POWERPC ON)
set(TARGET_IS_BIG_ENDIAN ON)
