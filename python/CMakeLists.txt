samebits_find_package(Python python3-dev 3.11 COMPONENTS Interpreter Development.Module)
if(NOT nanobind_ROOT)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
find_package(nanobind CONFIG REQUIRED)

file(GLOB_RECURSE binding_sources CONFIGURE_DEPENDS bindings/*.cpp)
nanobind_add_module(_core NB_STATIC NB_SUPPRESS_WARNINGS NB_DOMAIN samebits ${binding_sources})
target_link_libraries(_core PRIVATE samebits)
target_include_directories(_core PRIVATE bindings)
# nanobind optimises for size, which suits all but the files that every call passes through.
set_source_files_properties(bindings/convert.cpp bindings/operators.cpp bindings/registry.cpp bindings/signature.cpp
                            bindings/thread_state.cpp bindings/op_table.cpp bindings/bridge/kernels.cpp
                            bindings/bridge/pytorch.cpp bindings/bridge/decompositions.cpp
                            bindings/bridge/tensor_heap.cpp bindings/bridge/tensor_lists.cpp
                            bindings/bridge/conversion.cpp bindings/bridge/gradient_order.cpp
                            PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
target_compile_definitions(_core PRIVATE SAMEBITS_VERSION="${PROJECT_VERSION}")
# What Python 3.13's headers find for themselves under GCC and Clang, but not under clang-tidy 14.
target_compile_definitions(_core PRIVATE _Py_USE_GCC_BUILTIN_ATOMICS=1)
# Keeps the library's symbols private, which also makes its internal calls direct.
target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL)

# A development build leaves the module in the source package, ready to import.
if(SKBUILD)
  set(package_directory ${CMAKE_CURRENT_BINARY_DIR}/samebits)
else()
  set(package_directory ${CMAKE_CURRENT_SOURCE_DIR}/samebits)
endif()
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package_directory})

add_subdirectory(native)

add_custom_command(TARGET _core POST_BUILD
                   COMMAND ${Python_EXECUTABLE} -P ${CMAKE_CURRENT_SOURCE_DIR}/write_stubs.py ${package_directory}
                   VERBATIM)

if(SKBUILD)
  install(TARGETS _core LIBRARY DESTINATION samebits COMPONENT python)
  install(FILES ${package_directory}/_core.pyi DESTINATION samebits COMPONENT python)
  include(${PROJECT_SOURCE_DIR}/cmake/Notices.cmake)
endif()
