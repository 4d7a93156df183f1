# A toolchain file: builds with the compilers and libraries that `scripts/setup.sh conda` installs from conda-forge.

cmake_path(SET conda_prefix NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../.venv/conda-forge)
set(SAMEBITS_CONDA_COMPILER g++ CACHE STRING "g++ or clang++")
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES SAMEBITS_CONDA_COMPILER)
set(CMAKE_CXX_COMPILER ${conda_prefix}/bin/${SAMEBITS_CONDA_COMPILER})

# The compilers bring a C library of their own and never look in /usr. These keep CMake from looking there either, so a
# library that is missing from the environment is an error.
set(CMAKE_FIND_ROOT_PATH ${conda_prefix})
set(CMAKE_PREFIX_PATH ${conda_prefix})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
foreach(kind IN ITEMS INCLUDE LIBRARY PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
