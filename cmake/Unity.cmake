# Unless CMAKE_UNITY_BUILD is OFF each folder is one translation unit, so the headers are compiled once and not for each
# file. That suits a build that starts from nothing. File-private names must be unique within their folder.

set(CMAKE_UNITY_BUILD_BATCH_SIZE 0) # for the targets that have one folder

function(samebits_unite_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cpp$")
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME name)
    if(folder MATCHES "/samebits/ops/[^/]+$")
      set(name ops_${name}) # ops/nn is not nn
    elseif(folder MATCHES "/samebits/backend/cpu(/execution|/program|/kernels/[a-z]+(/driver)?)$")
      set(name cpu)
    elseif(folder MATCHES "/samebits/plan/rewrites$")
      set(name plan)
    endif()
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${name})
  endforeach()
endfunction()

# A compiler's budget for inlining is by the unit, and one kernel's speed should not hang on the size of another.
# The builds that only check results, and so leave some folders unoptimised, prefer the quicker single unit.
function(samebits_keep_tuned_files_apart target)
  if(CMAKE_BUILD_TYPE STREQUAL "Release" AND NOT SAMEBITS_UNOPTIMIZED)
    set_target_properties(${target} PROPERTIES UNITY_BUILD OFF)
  endif()
endfunction()

if(CMAKE_UNITY_BUILD AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC takes an included source file for a header, where an anonymous namespace would be a mistake. Inlining
  # across files also has it doubt the unused half of an InlineVector.
  samebits_add_cxx_options(-Wno-subobject-linkage -Wno-maybe-uninitialized)
endif()
