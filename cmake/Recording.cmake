# What a trace says about the build, and GCC's libbacktrace, which gives the ops of C++ programs their source lines.
# Without it they have none.

include(CheckCXXSourceCompiles)

function(samebits_configure_recording target)
  set(folder ${PROJECT_SOURCE_DIR}/src/samebits/tensor/recording)
  set_property(SOURCE ${folder}/recorder_values.cpp APPEND PROPERTY
               COMPILE_DEFINITIONS SAMEBITS_VERSION="${PROJECT_VERSION}")

  # Clang links GCC's libraries, but does not look among its headers.
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libbacktrace.a
                  OUTPUT_VARIABLE library OUTPUT_STRIP_TRAILING_WHITESPACE)
  cmake_path(REPLACE_FILENAME library include/backtrace.h OUTPUT_VARIABLE header)
  set(CMAKE_REQUIRED_LIBRARIES backtrace)
  set(CMAKE_REQUIRED_QUIET ON)
  check_cxx_source_compiles("#include \"${header}\"
    int main() { return backtrace_create_state(nullptr, 1, nullptr, nullptr) == nullptr; }" SAMEBITS_HAS_BACKTRACE)
  if(SAMEBITS_HAS_BACKTRACE)
    set_property(SOURCE ${folder}/call_site.cpp APPEND PROPERTY
                 COMPILE_DEFINITIONS SAMEBITS_BACKTRACE_HEADER="${header}")
    target_link_libraries(${target} PRIVATE backtrace)
    set(SAMEBITS_BACKTRACE_HEADER ${header} PARENT_SCOPE) # which holds its licence notice
  endif()
endfunction()
