# The Cell: builds or takes the SPU program, and adds the PPU back end that embeds it.

set(PREWHITEN_SPU_ELF "$ENV{PREWHITEN_SPU_ELF}" CACHE FILEPATH "A prebuilt prewhiten-spu.elf")
set(PREWHITEN_SPU_CC "$ENV{PREWHITEN_SPU_CC}" CACHE FILEPATH "The SPU's C compiler")
if(NOT PREWHITEN_SPU_ELF AND NOT PREWHITEN_SPU_CC)
  find_program(SPU_CC_ON_PATH NAMES spu-elf-gcc spu-gcc)
  if(NOT SPU_CC_ON_PATH)
    message(WARNING "No SPU compiler, so the library will not use a Cell's SPUs. "
      "Set PREWHITEN_SPU_CC, or PREWHITEN_SPU_ELF to a prebuilt prewhiten-spu.elf.")
    return()
  endif()
  set(PREWHITEN_SPU_CC "${SPU_CC_ON_PATH}")
endif()

set(spu_program "${PROJECT_BINARY_DIR}/prewhiten-spu.elf")
if(PREWHITEN_SPU_ELF)
  set(spu_inputs "${PREWHITEN_SPU_ELF}")
  set(make_program "${CMAKE_COMMAND}" -E copy "${PREWHITEN_SPU_ELF}" prewhiten-spu.elf)
else()
  set(spu_sources start.s main.c rows.c tiles.c memory.c)
  list(TRANSFORM spu_sources PREPEND "${PROJECT_SOURCE_DIR}/spu/")
  file(GLOB_RECURSE spu_inputs spu/* csrc/kernels/*.h csrc/prewhiten.h)
  # Two steps of the tile kernel are the most that a branch hint can span.
  set(unroll_twice -funroll-loops --param max-unroll-times=2
    --param max-unrolled-insns=400 --param max-average-unrolled-insns=400)
  # The linker records the output's name, so a relative one makes every build the same.
  set(make_program "${PREWHITEN_SPU_CC}" -std=gnu99 -O3 -Wall -Wextra -ffreestanding -nostdlib
    ${unroll_twice} "-I${PROJECT_SOURCE_DIR}/spu" "-I${PROJECT_SOURCE_DIR}/csrc" ${spu_sources}
    -lgcc -o prewhiten-spu.elf)
endif()
# This file changes whenever the command does, and so has the program made again.
file(GENERATE OUTPUT "${PROJECT_BINARY_DIR}/spu-command.txt" CONTENT "${make_program}")
add_custom_command(OUTPUT "${spu_program}" COMMAND ${make_program}
  DEPENDS ${spu_inputs} "${PROJECT_BINARY_DIR}/spu-command.txt" VERBATIM)

target_sources(prewhiten PRIVATE
  csrc/ppu/libspe2.c csrc/ppu/offload.c csrc/ppu/program.c csrc/ppu/spes.c)
set_source_files_properties(csrc/ppu/program.c PROPERTIES
  OBJECT_DEPENDS "${spu_program}" COMPILE_OPTIONS "-Wa,-I${PROJECT_BINARY_DIR}")
target_compile_definitions(prewhiten PRIVATE PW_BUILT_FOR_CELL)
target_link_libraries(prewhiten PRIVATE ${CMAKE_DL_LIBS})
