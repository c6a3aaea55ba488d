# IBM's SDK for Multicore Acceleration 3.0 or 3.1, on a Cell or cross-compiling from x86.
# It builds for a 64-bit userland; CFLAGS=-m32 builds for a 32-bit one.

# The SDK keeps its tools in /usr/bin on PowerPC, and here on x86.
set(sdk_tools /opt/cell/toolchain/bin)
set(sdk_sysroot /opt/cell/sysroot)

find_program(CMAKE_C_COMPILER NAMES ppu-gcc ppu-gcc43 PATHS ${sdk_tools} REQUIRED)
find_program(PREWHITEN_SPU_CC NAMES spu-gcc PATHS ${sdk_tools} REQUIRED)

if(NOT CMAKE_HOST_SYSTEM_PROCESSOR MATCHES "^(ppc|powerpc)")
  set(CMAKE_SYSTEM_NAME Linux)
  set(CMAKE_SYSTEM_PROCESSOR ppc64)
  # The cross compiler knows its own sysroot. This keeps CMake's searches there too.
  set(CMAKE_FIND_ROOT_PATH ${sdk_sysroot})
  set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
  set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
  set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
endif()
