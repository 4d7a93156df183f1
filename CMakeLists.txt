cmake_minimum_required(VERSION 3.25)
project(samebits VERSION 0.1.0 LANGUAGES CXX)

option(SAMEBITS_TESTS "Build the C++ tests" ${PROJECT_IS_TOP_LEVEL})
option(SAMEBITS_PYTHON "Build the Python module" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)

# Contraction would let the compiler choose our roundings.
add_library(samebits_options INTERFACE)
target_compile_options(samebits_options INTERFACE -ffp-contract=off -fno-math-errno -Wall -Wextra)
target_include_directories(samebits_options INTERFACE ${PROJECT_SOURCE_DIR}/src)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/samebits/*.cpp)
file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS src/samebits/backend/cpu/kernels/*.cpp)
list(FILTER library_sources EXCLUDE REGEX "/backend/cpu/kernels/")

add_library(samebits STATIC ${library_sources})
add_library(samebits::samebits ALIAS samebits)
target_link_libraries(samebits PUBLIC samebits_options Threads::Threads fmt::fmt)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(instruction_sets portable avx2 avx512)
else()
  set(instruction_sets portable neon)
endif()
foreach(isa IN LISTS instruction_sets)
  string(TOUPPER ${isa} ISA)
  add_library(samebits_${isa} OBJECT ${kernel_sources})
  target_compile_definitions(samebits_${isa} PRIVATE SAMEBITS_ISA_${ISA})
  target_link_libraries(samebits_${isa} PRIVATE samebits_options)
  target_sources(samebits PRIVATE $<TARGET_OBJECTS:samebits_${isa}>)
endforeach()

if(SAMEBITS_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
endif()

if(SAMEBITS_PYTHON)
  add_subdirectory(python)
endif()
