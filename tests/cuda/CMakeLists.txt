# The stand-in for a GPU (see stand_in/control.h), and the tests of the driver code. The sanitizers cannot follow it
# from one thread's stack to another's.
if(SAMEBITS_SANITIZE OR CMAKE_CROSSCOMPILING)
  return()
endif()

set(stand_in_folder ${PROJECT_SOURCE_DIR}/build/cuda-stand-in)

file(GLOB stand_in_sources CONFIGURE_DEPENDS stand_in/*.cpp)
set(core ${PROJECT_SOURCE_DIR}/src/samebits/core)
add_library(stand_in_cuda SHARED ${stand_in_sources} ${core}/float_environment.cpp ${core}/free_ranges.cpp)
set_target_properties(stand_in_cuda PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1 CXX_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${stand_in_folder})
target_include_directories(stand_in_cuda PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_compile_definitions(stand_in_cuda PRIVATE STAND_IN_DEVICE_HEADER="${CMAKE_CURRENT_SOURCE_DIR}/stand_in/device.cuh")
# A fortified longjmp refuses to change stacks.
target_compile_options(stand_in_cuda PRIVATE -U_FORTIFY_SOURCE -fcf-protection=none)
target_link_libraries(stand_in_cuda PRIVATE samebits_options samebits_xxhash fmt::fmt ${CMAKE_DL_LIBS})

# These two are empty: dlsym finds NVRTC's functions in the library above, on which they depend.
file(CONFIGURE OUTPUT empty.cpp CONTENT "")
add_custom_target(cuda_stand_in ALL)
foreach(name_and_version "nvrtc;13" "nvrtc-builtins;13.0")
  list(POP_FRONT name_and_version name version)
  add_library(stand_in_${name} SHARED ${CMAKE_CURRENT_BINARY_DIR}/empty.cpp)
  set_target_properties(stand_in_${name} PROPERTIES
    OUTPUT_NAME ${name} SOVERSION ${version} LIBRARY_OUTPUT_DIRECTORY ${stand_in_folder})
  target_link_options(stand_in_${name} PRIVATE LINKER:--no-as-needed)
  target_link_libraries(stand_in_${name} PRIVATE stand_in_cuda)
  add_dependencies(cuda_stand_in stand_in_${name})
endforeach()

file(GLOB test_sources CONFIGURE_DEPENDS *.cpp)
add_executable(test_cuda_driver ${test_sources})
add_dependencies(test_cuda_driver cuda_stand_in)
set_target_properties(test_cuda_driver PROPERTIES UNITY_BUILD ON)
target_include_directories(test_cuda_driver PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_compile_definitions(test_cuda_driver PRIVATE STAND_IN_FOLDER="${stand_in_folder}")
# Tests take longer to optimise than to run.
target_compile_options(test_cuda_driver PRIVATE -O0 $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
find_package(GTest REQUIRED)
target_link_libraries(test_cuda_driver PRIVATE samebits::samebits GTest::gtest_main ${CMAKE_DL_LIBS})
add_test(NAME cuda_driver COMMAND test_cuda_driver)
# Where scripts/setup.sh installs NVRTC.
set_tests_properties(cuda_driver PROPERTIES ENVIRONMENT VIRTUAL_ENV=${PROJECT_SOURCE_DIR}/.venv)

# The kernels against the reference. tests/python/test_cuda_edges.py runs this on the stand-in, and compiles the same
# kernels with NVRTC. Run by itself, it uses the real GPU.
file(GLOB kernel_test_sources CONFIGURE_DEPENDS kernels/*.cpp)
add_executable(test_cuda_kernels ${kernel_test_sources})
add_dependencies(test_cuda_kernels cuda_stand_in)
set_target_properties(test_cuda_kernels PROPERTIES UNITY_BUILD ON)
target_include_directories(test_cuda_kernels PRIVATE ${PROJECT_SOURCE_DIR}/tests ${PROJECT_SOURCE_DIR}/tests/cpp)
target_compile_options(test_cuda_kernels PRIVATE -O0 $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
target_link_libraries(test_cuda_kernels PRIVATE samebits::samebits GTest::gtest_main)
