# Language level, optimisation and warnings for everything that this project compiles.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
# -O3 makes the build slower and the hand-vectorised kernels no faster.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

# Contraction is off so that a result does not depend on where the compiler chose to fuse a multiply and an add.
add_compile_options(-fno-semantic-interposition -ffp-contract=off -fno-math-errno)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64")
  # The oldest supported processors. Wider instruction sets are chosen at run time.
  add_compile_options(-march=x86-64-v2)
endif()
set(WILLOW_WARNINGS -Wall -Wextra -Wno-missing-field-initializers -Wno-sign-compare -Wno-psabi)
# GCC takes a move of Boost's small_vector for a read past its inline storage.
list(APPEND WILLOW_WARNINGS $<$<CXX_COMPILER_ID:GNU>:-Wno-stringop-overread>)

find_program(CCACHE_PROGRAM ccache)
if(CCACHE_PROGRAM AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}
                                  CCACHE_SLOPPINESS=pch_defines,time_macros ${CCACHE_PROGRAM})
endif()
