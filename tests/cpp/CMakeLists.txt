samebits_find_package(GTest libgtest-dev)
samebits_find_library(samebits_mpfr HEADER mpfr.h LIBRARIES mpfr gmp DEBIAN libmpfr-dev)
samebits_find_library(samebits_random123 HEADER Random123/philox.h DEBIAN librandom123-dev)

# These feed parsers on one thread: ThreadSanitizer has nothing to see there, and they have AddressSanitizer.
if(SAMEBITS_SANITIZE STREQUAL "thread")
  set(filter "--gtest_filter=-Fuzz.*:TraceDamage.*:TraceLimit.*")
endif()

# One program a folder, named test_<folder>.
file(GLOB test_folders LIST_DIRECTORIES true CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *)
foreach(folder IN LISTS test_folders)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(sources)
    add_executable(test_${folder} ${sources})
    target_include_directories(test_${folder} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
    target_link_libraries(test_${folder} PRIVATE samebits::samebits GTest::gtest_main samebits_mpfr samebits_random123
                          samebits_zstd)
    # Tests take longer to optimise than to run.
    target_compile_options(test_${folder} PRIVATE $<$<CONFIG:Release>:-O1>)
    if(SAMEBITS_SANITIZE STREQUAL "thread")
      target_compile_options(test_${folder} PRIVATE -O1)
    endif()
    add_test(NAME ${folder} COMMAND test_${folder} ${filter})
  endif()
endforeach()
target_compile_definitions(test_io PRIVATE SAMEBITS_SAMPLES="${PROJECT_SOURCE_DIR}/tests/python/samples")
