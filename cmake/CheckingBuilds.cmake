# What keeps the presets of `make test-full` quick. They spend far longer compiling than running.

set(SAMEBITS_UNOPTIMIZED "" CACHE STRING "In a unity build, the names of the library's folders to compile at -O0")
mark_as_advanced(SAMEBITS_UNOPTIMIZED)

# Call it last. A source with options of its own would leave its folder's unit, so the unit gets them.
function(samebits_leave_folders_unoptimized target)
  if(NOT CMAKE_UNITY_BUILD)
    return()
  endif()
  get_target_property(sources ${target} SOURCES)
  foreach(name IN LISTS SAMEBITS_UNOPTIMIZED)
    set(units ${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${target}.dir/Unity/unity_${name}_cxx.cxx)
    foreach(source IN LISTS sources)
      if(source MATCHES "/${name}/[^/]+\\.cpp$")
        get_source_file_property(definitions ${source} COMPILE_DEFINITIONS)
        if(definitions)
          list(APPEND units ${source})
        endif()
      endif()
    endforeach()
    set_property(SOURCE ${units} APPEND PROPERTY COMPILE_OPTIONS -O0)
  endforeach()
endfunction()

# Inline checks of unrolled vector code take minutes to compile. A kernel's undefined behaviour is then an illegal
# instruction, for which ASAN_OPTIONS=handle_sigill=1 prints the stack.
function(samebits_check_kernels_compactly target)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND SAMEBITS_SANITIZE STREQUAL "address,undefined")
    target_compile_options(${target} PRIVATE
      -fsanitize-trap=undefined -fsanitize-address-outline-instrumentation -fno-sanitize-address-use-after-scope)
  endif()
endfunction()

# GCC's way of telling the source about a sanitizer, which Clang 14 lacks. The longest tests shrink under one.
foreach(sanitizer IN ITEMS ADDRESS THREAD)
  string(TOLOWER ${sanitizer} option)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND SAMEBITS_SANITIZE MATCHES ${option})
    target_compile_definitions(samebits_options INTERFACE __SANITIZE_${sanitizer}__=1)
  endif()
endforeach()
