cmake_minimum_required(VERSION 3.18)
project(prewhiten LANGUAGES C)

option(PREWHITEN_TESTS "Build the C tests, and make warnings errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_STANDARD 99) # gnu99, which the Cell's compilers accept
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
find_package(Threads REQUIRED)

include_directories(csrc spu)
add_compile_options(-Wall -Wextra -Wshadow $<$<BOOL:${PREWHITEN_TESTS}>:-Werror>)

add_library(prewhiten SHARED
  csrc/status.c
  csrc/host/backends.c
  csrc/host/block.c
  csrc/host/capacitance.c
  csrc/host/feeder.c
  csrc/host/files.c
  csrc/host/fit.c
  csrc/host/gram.c
  csrc/host/moments.c
  csrc/host/pass.c
  csrc/host/project.c
  csrc/host/reader.c
  csrc/host/score.c
  csrc/host/solver.c
  csrc/host/threads.c
  csrc/host/tiles.c
  csrc/host/trials.c
  csrc/host/turn.c)
target_link_libraries(prewhiten PRIVATE Threads::Threads m)
set_target_properties(prewhiten PROPERTIES SUFFIX .so) # one name on macOS too

# Compile the one kernel source for an instruction set. The remaining arguments are its flags.
# Never add -ffast-math: the kernels' exact sums and rounding rely on IEEE arithmetic.
function(add_kernels table target)
  add_library(kernels_${table} OBJECT csrc/kernels/kernels.c)
  target_compile_definitions(kernels_${table} PRIVATE
    PW_KERNEL_TABLE=pw_kernels_${table} PW_TARGET_${target})
  target_compile_options(kernels_${table} PRIVATE -fno-math-errno -fno-trapping-math ${ARGN})
  target_sources(prewhiten PRIVATE $<TARGET_OBJECTS:kernels_${table}>)
endfunction()

# Ask the compiler, since a cross compiler's target is not the machine that runs the build.
include(CheckSymbolExists)
check_symbol_exists(__x86_64__ "" TARGET_IS_X86)
check_symbol_exists(__AARCH64EL__ "" TARGET_IS_ARM)
check_symbol_exists(__powerpc__ "" TARGET_IS_POWERPC)
check_symbol_exists(__BIG_ENDIAN__ "" TARGET_IS_BIG_ENDIAN)

add_kernels(portable PORTABLE)
if(TARGET_IS_X86)
  set(avx512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -mprefer-vector-width=512)
  add_kernels(sse2 SSE2)
  add_kernels(avx2 AVX2 -mavx2 -mfma -mtune=haswell)
  add_kernels(avx512 AVX512 ${avx512})
  add_kernels(avx512_vnni AVX512 ${avx512} -mavx512vnni)
  target_compile_definitions(prewhiten PRIVATE PW_BUILT_FOR_X86)
elseif(TARGET_IS_ARM)
  add_kernels(neon NEON)
  target_compile_definitions(prewhiten PRIVATE PW_BUILT_FOR_ARM)
elseif(TARGET_IS_POWERPC AND TARGET_IS_BIG_ENDIAN)
  include(cmake/Spu.cmake)
endif()

add_executable(prewhiten-selftest csrc/selftest.c)
target_link_libraries(prewhiten-selftest PRIVATE prewhiten m)
set_target_properties(prewhiten-selftest PROPERTIES BUILD_RPATH_USE_ORIGIN ON) # runs beside a copy

# The Python binding loads the library and parses the header from its own folder.
install(TARGETS prewhiten LIBRARY DESTINATION prewhiten/native)
install(FILES csrc/prewhiten.h DESTINATION prewhiten/native)

if(PREWHITEN_TESTS)
  enable_testing()
  add_subdirectory(tests/c)
  if(TARGET_IS_POWERPC)
    add_subdirectory(tests/spusim)
  endif()
endif()
