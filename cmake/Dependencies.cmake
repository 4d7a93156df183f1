# Finds system libraries. A missing one stops the configuration with the name of its Debian package.

function(samebits_require found library debian_package)
  if(NOT found)
    message(FATAL_ERROR "samebits needs ${library}. On Debian: apt-get install ${debian_package}")
  endif()
  set_property(DIRECTORY APPEND PROPERTY SAMEBITS_DEBIAN_PACKAGES ${debian_package}) # for their licence notices
endfunction()

macro(samebits_find_package name debian_package)
  find_package(${name} ${ARGN} QUIET)
  samebits_require("${${name}_FOUND}" ${name} ${debian_package})
endmacro()

# samebits_find_library(TARGET HEADER header [LIBRARIES name...] DEBIAN package)
# Defines an imported target for a library that has no CMake package, or of which only the headers are used.
function(samebits_find_library target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "HEADER;DEBIAN" "LIBRARIES")
  string(MAKE_C_IDENTIFIER "${target}_INCLUDE_DIR" include_dir)
  find_path(${include_dir} ${arg_HEADER})
  samebits_require("${${include_dir}}" "<${arg_HEADER}>" ${arg_DEBIAN})
  add_library(${target} INTERFACE IMPORTED GLOBAL)
  target_include_directories(${target} INTERFACE ${${include_dir}})
  foreach(name IN LISTS arg_LIBRARIES)
    find_library(${name}_LIBRARY ${name})
    samebits_require("${${name}_LIBRARY}" lib${name} ${arg_DEBIAN})
    target_link_libraries(${target} INTERFACE ${${name}_LIBRARY})
  endforeach()
endfunction()

find_package(Threads REQUIRED)
samebits_find_package(fmt libfmt-dev)
samebits_find_package(ZLIB zlib1g-dev)
samebits_find_library(samebits_zstd HEADER zstd.h LIBRARIES zstd DEBIAN libzstd-dev)
samebits_find_library(samebits_highway HEADER hwy/highway.h DEBIAN libhwy-dev)
samebits_find_library(samebits_json HEADER nlohmann/json.hpp DEBIAN nlohmann-json3-dev)
samebits_find_library(samebits_xxhash HEADER xxhash.h DEBIAN libxxhash-dev)
