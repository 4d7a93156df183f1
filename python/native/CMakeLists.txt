# The two libraries of samebits.process. They use neither Python nor libsamebits, so a child of any Python can load them.

# samebits_process_library(NAME ISA...) builds NAME/*.cpp once, and NAME/kernels/*.cpp for each instruction set.
function(samebits_process_library name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  file(GLOB kernels CONFIGURE_DEPENDS ${name}/kernels/*.cpp)
  set(library samebits_process_${name})
  add_library(${library} MODULE ${sources})
  set(targets ${library})
  foreach(isa IN LISTS ARGN)
    string(TOUPPER ${isa} ISA)
    add_library(${library}_${isa} OBJECT ${kernels})
    target_compile_definitions(${library}_${isa} PRIVATE SAMEBITS_ISA_${ISA} HWY_IS_DEBUG_BUILD=0)
    target_sources(${library} PRIVATE $<TARGET_OBJECTS:${library}_${isa}>)
    list(APPEND targets ${library}_${isa})
  endforeach()
  foreach(target IN LISTS targets)
    target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
    target_link_libraries(${target} PRIVATE samebits_options samebits_highway)
    # They are loaded into programs that have no sanitizer's runtime.
    target_compile_options(${target} PRIVATE -fno-sanitize=all)
    set_target_properties(${target} PROPERTIES UNITY_BUILD OFF CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  endforeach()
  target_link_libraries(${library} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  # They load early, and must not bring the system's C++ library into a program that has a newer one of its own.
  target_link_options(${library} PRIVATE -static-libstdc++ -static-libgcc LINKER:--exclude-libs,ALL
                                         LINKER:-Bsymbolic-functions)
  set_target_properties(${library} PROPERTIES PREFIX "" OUTPUT_NAME samebits-${name}
                                              LIBRARY_OUTPUT_DIRECTORY ${package_directory}/process)
  add_dependencies(_core ${library})
  if(SKBUILD)
    install(TARGETS ${library} LIBRARY DESTINATION samebits/process COMPONENT python)
  endif()
endfunction()

samebits_process_library(arrays ${instruction_sets})
# Scalar code gains only from x86's optional fused multiply-add.
set(scalar_sets ${instruction_sets})
list(REMOVE_ITEM scalar_sets avx512 neon)
samebits_process_library(libm ${scalar_sets})
# It finds the system's functions by name, among the libraries that it needs.
target_link_libraries(samebits_process_libm PRIVATE -Wl,--push-state,--no-as-needed,-lm,--pop-state)
