# What find_package(samebits) runs. A missing library is reported with the name of its Debian package.

macro(samebits_need found library debian_package)
  if(NOT ${found})
    set(samebits_FOUND FALSE)
    set(samebits_NOT_FOUND_MESSAGE "samebits needs ${library}. On Debian: apt-get install ${debian_package}")
    return()
  endif()
endmacro()

find_package(Threads QUIET)
samebits_need(Threads_FOUND threads libc6-dev)
find_package(fmt QUIET)
samebits_need(fmt_FOUND fmt libfmt-dev)
find_package(ZLIB QUIET)
samebits_need(ZLIB_FOUND zlib zlib1g-dev)
find_library(zstd_LIBRARY zstd)
samebits_need(zstd_LIBRARY libzstd libzstd-dev)

if(NOT TARGET samebits_zstd)
  add_library(samebits_zstd INTERFACE IMPORTED)
  target_link_libraries(samebits_zstd INTERFACE ${zstd_LIBRARY})
endif()
include(${CMAKE_CURRENT_LIST_DIR}/samebits-targets.cmake)
