# Embeds the text of the CUDA kernels, and of the headers that they share with the CPU, for NVRTC to include.
# The build also runs this file as a script, to write the rows of kernel_headers().

if(CMAKE_SCRIPT_MODE_FILE)
  set(rows "")
  foreach(name IN LISTS NAMES)
    file(READ ${ROOT}/${name} text)
    string(APPEND rows "{\"${name}\", R\"samebits(${text})samebits\"sv},\n")
  endforeach()
  foreach(name bit cmath cstddef cstdint limits string_view type_traits)
    string(APPEND rows "{\"${name}\", \"#include \\\"samebits/backend/cuda/kernels/standard.cuh\\\"\\n\"},\n")
  endforeach()
  file(WRITE ${OUTPUT} "${rows}")
  return()
endif()

function(samebits_embed_kernels target)
  set(root ${PROJECT_SOURCE_DIR}/src)
  file(GLOB names CONFIGURE_DEPENDS RELATIVE ${root} ${root}/samebits/math/*.h ${root}/samebits/backend/cuda/kernels/*)
  list(APPEND names samebits/core/convert.h samebits/core/dtype.h samebits/core/float8.h samebits/core/half.h
                    samebits/graph/elementwise.h samebits/graph/op.h)
  list(TRANSFORM names PREPEND ${root}/ OUTPUT_VARIABLE files)
  set(output ${PROJECT_BINARY_DIR}/generated/samebits/backend/cuda/kernel_headers.inc)
  set(script ${CMAKE_CURRENT_FUNCTION_LIST_FILE})
  # Also now, for the tools that read the compilation database before anything is built.
  if(NOT EXISTS ${output})
    execute_process(COMMAND ${CMAKE_COMMAND} -DROOT=${root} "-DNAMES=${names}" -DOUTPUT=${output} -P ${script})
  endif()
  add_custom_command(OUTPUT ${output} DEPENDS ${files} ${script} VERBATIM COMMENT "Embedding the CUDA kernels"
                     COMMAND ${CMAKE_COMMAND} -DROOT=${root} "-DNAMES=${names}" -DOUTPUT=${output} -P ${script})
  target_sources(${target} PRIVATE ${output})
  # Setting it for one source leaves the others' command lines, and so the compiler cache, alone.
  set_property(SOURCE ${root}/samebits/backend/cuda/kernel_headers.cpp APPEND PROPERTY
               INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR}/generated)
endfunction()
