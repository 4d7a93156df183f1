add_executable(samebits_exhaustive EXCLUDE_FROM_ALL main.cpp float64_libm.cpp sweep.cpp)
target_include_directories(samebits_exhaustive PRIVATE ${PROJECT_SOURCE_DIR}/tests/cpp)
target_link_libraries(samebits_exhaustive PRIVATE samebits::samebits mpfr gmp)

# The harness is built for this machine alone. The kernels that it measures are the library's, built as usual.
target_compile_options(samebits_exhaustive PRIVATE -O3 -fno-trapping-math)
if(NOT CMAKE_CROSSCOMPILING)
  target_compile_options(samebits_exhaustive PRIVATE -march=native)
endif()
# glibc offers its vector functions only under this flag. It stays off the link line, where it would flush subnormals.
set_source_files_properties(float64_libm.cpp PROPERTIES COMPILE_OPTIONS -ffast-math)
