# Defines samebits_options, which everything built in this tree uses and nothing installed passes on.

if(NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  message(FATAL_ERROR "samebits needs GCC or Clang, not ${CMAKE_CXX_COMPILER_ID}")
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

add_library(samebits_options INTERFACE)
target_include_directories(samebits_options INTERFACE ${PROJECT_SOURCE_DIR}/src)
# Contraction or fast math would let the compiler choose our roundings. These come after CMAKE_CXX_FLAGS, and so win.
target_compile_options(samebits_options INTERFACE -fno-fast-math -ffp-contract=off -fno-math-errno)

if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  target_compile_options(samebits_options INTERFACE -Wall -Wextra)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
  endif()

  # Paths are hashed relative to the build folder, so that one clone's objects serve another.
  find_program(CCACHE_PROGRAM ccache)
  if(CCACHE_PROGRAM AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
    set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1 ${CCACHE_PROGRAM})
  endif()
endif()

if(SAMEBITS_SANITIZE)
  target_compile_options(samebits_options INTERFACE
    -fsanitize=${SAMEBITS_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  target_link_options(samebits_options INTERFACE -fsanitize=${SAMEBITS_SANITIZE})
endif()
