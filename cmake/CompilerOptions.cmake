# Defines samebits_options, which everything built in this tree uses, and a parent project's targets that link samebits.
# Install.cmake says what the installed library passes on.

if(NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  message(FATAL_ERROR "samebits needs GCC or Clang, not ${CMAKE_CXX_COMPILER_ID}")
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

add_library(samebits_options INTERFACE)
target_include_directories(samebits_options INTERFACE ${PROJECT_SOURCE_DIR}/src)

# A parent project's targets inherit these, and may have sources for a compiler that does not know them, such as nvcc.
function(samebits_add_cxx_options)
  target_compile_options(samebits_options INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:${ARGN}>")
endfunction()

# Contraction or fast math would let the compiler choose our roundings, and both compilers contract by default.
samebits_add_cxx_options(-fno-fast-math -ffp-contract=off -fno-math-errno)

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

# Whoever asks for such flags is refused, not quietly overruled. Some also act at link time, where they switch on
# flush-to-zero for the whole process.
function(samebits_refuse_unsafe_flags)
  string(JOIN "|" unsafe
    -Ofast -ffast-math -funsafe-math-optimizations -fassociative-math -freciprocal-math -ffinite-math-only
    -fno-signed-zeros -fno-honor-nans -fno-honor-infinities -fapprox-func -fsingle-precision-constant
    "-ffp-contract=(on|fast)" "-ffp-model=(fast|aggressive|precise)" "-fdenormal-fp-math=p[a-z-]*" -mdaz-ftz
    "-mfpmath=[a-z,+]*(387|both)")
  set(variables CMAKE_CXX_COMPILER_ARG1 COMPILE_OPTIONS LINK_OPTIONS)
  get_directory_property(COMPILE_OPTIONS COMPILE_OPTIONS)
  get_directory_property(LINK_OPTIONS LINK_OPTIONS)
  foreach(kind CXX EXE_LINKER MODULE_LINKER)
    list(APPEND variables CMAKE_${kind}_FLAGS)
    foreach(configuration IN LISTS CMAKE_BUILD_TYPE CMAKE_CONFIGURATION_TYPES)
      string(TOUPPER CMAKE_${kind}_FLAGS_${configuration} variable)
      list(APPEND variables ${variable})
    endforeach()
  endforeach()
  foreach(variable IN LISTS variables)
    if("${${variable}}" MATCHES "${unsafe}")
      message(FATAL_ERROR "samebits cannot be built with ${CMAKE_MATCH_0}, which lets the compiler change results. "
                          "Remove it from ${variable}, which may come from CXX, CXXFLAGS or LDFLAGS and which a build "
                          "folder remembers.")
    endif()
  endforeach()
endfunction()
samebits_refuse_unsafe_flags()

if(SAMEBITS_SANITIZE)
  samebits_add_cxx_options(-fsanitize=${SAMEBITS_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  target_link_options(samebits_options INTERFACE -fsanitize=${SAMEBITS_SANITIZE})
endif()
