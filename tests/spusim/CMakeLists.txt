# The SPU simulator, as a drop-in libspe2.so.2. Builds alone or through add_subdirectory.
cmake_minimum_required(VERSION 3.18)
project(spusim LANGUAGES C)
find_package(Threads REQUIRED)

add_library(spusim SHARED
  channels.c
  core.c
  decode.c
  faults.c
  lanes.c
  libspe2.c
  loader.c
  mailbox.c
  mfc.c
  permute.c
  session.c
  stop.c)
set_target_properties(spusim PROPERTIES
  OUTPUT_NAME spe2 SOVERSION 2 C_STANDARD 99 C_VISIBILITY_PRESET hidden)
# Optimised in every build type, since it runs under an emulator itself.
target_compile_options(spusim PRIVATE -O2 -Wall -Wextra -Wshadow)
target_link_libraries(spusim PRIVATE Threads::Threads m)
