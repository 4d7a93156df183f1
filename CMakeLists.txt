cmake_minimum_required(VERSION 3.25)
project(samebits VERSION 0.1.0 LANGUAGES CXX)

option(SAMEBITS_TESTS "Build the C++ tests" ${PROJECT_IS_TOP_LEVEL})
option(SAMEBITS_EXAMPLES "Build the C++ examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(SAMEBITS_INSTALL "Install the C++ library and its CMake package" ${PROJECT_IS_TOP_LEVEL})
option(SAMEBITS_PYTHON "Build the Python module" OFF)
set(SAMEBITS_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize=")

include(cmake/CompilerOptions.cmake)
include(cmake/Dependencies.cmake)
include(cmake/EmbedKernels.cmake)
include(cmake/Recording.cmake)
include(cmake/Unity.cmake)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/samebits/*.cpp)
file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS src/samebits/backend/cpu/kernels/*.cpp)
list(REMOVE_ITEM library_sources ${kernel_sources})

add_library(samebits STATIC ${library_sources})
samebits_unite_by_folder(samebits)
samebits_configure_recording(samebits)
samebits_embed_kernels(samebits)
set_property(SOURCE src/samebits/distributed/group.cpp APPEND PROPERTY
             COMPILE_DEFINITIONS SAMEBITS_VERSION="${PROJECT_VERSION}")
add_library(samebits::samebits ALIAS samebits)
target_compile_features(samebits PUBLIC cxx_std_20)
# Otherwise GCC inlines no public function of position-independent code, and an op is hundreds of small calls.
target_compile_options(samebits PRIVATE -fno-semantic-interposition)
target_link_libraries(samebits
  PUBLIC $<BUILD_INTERFACE:samebits_options> Threads::Threads fmt::fmt
  PRIVATE ${CMAKE_DL_LIBS} ZLIB::ZLIB samebits_zstd
          $<BUILD_INTERFACE:samebits_json> $<BUILD_INTERFACE:samebits_xxhash>)

# Each kernel is compiled once for each instruction set; the library chooses among them at run time.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(instruction_sets portable avx2 avx512)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(instruction_sets portable neon)
else()
  message(FATAL_ERROR "samebits supports x86-64 and AArch64, not ${CMAKE_SYSTEM_PROCESSOR}")
endif()
foreach(isa IN LISTS instruction_sets)
  string(TOUPPER ${isa} ISA)
  add_library(samebits_${isa} OBJECT ${kernel_sources})
  # Without its debug assertions Highway is headers only.
  target_compile_definitions(samebits_${isa} PRIVATE SAMEBITS_ISA_${ISA} $<$<NOT:$<CONFIG:Release>>:HWY_IS_DEBUG_BUILD=0>)
  target_link_libraries(samebits_${isa} PRIVATE samebits_options samebits_highway)
  target_sources(samebits PRIVATE $<TARGET_OBJECTS:samebits_${isa}>)
endforeach()

if(PROJECT_IS_TOP_LEVEL OR SAMEBITS_INSTALL)
  add_executable(samebits-selftest src/programs/selftest.cpp)
  target_link_libraries(samebits-selftest PRIVATE samebits)
  enable_testing()
  add_test(NAME selftest COMMAND samebits-selftest)
endif()

if(SAMEBITS_INSTALL)
  include(cmake/Install.cmake)
endif()
if(SAMEBITS_PYTHON)
  add_subdirectory(python)
endif()
if(SAMEBITS_EXAMPLES)
  add_subdirectory(examples)
  add_subdirectory(benchmarks)
endif()
if(SAMEBITS_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
  add_subdirectory(tests/cuda)
  add_subdirectory(tests/exhaustive)
endif()
