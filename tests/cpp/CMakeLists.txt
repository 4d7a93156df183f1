find_package(GTest REQUIRED)

# One program a folder, named test_<folder>.
file(GLOB test_folders LIST_DIRECTORIES true CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *)
foreach(folder IN LISTS test_folders)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(sources)
    add_executable(test_${folder} ${sources})
    target_include_directories(test_${folder} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
    target_link_libraries(test_${folder} PRIVATE samebits::samebits GTest::gtest_main mpfr gmp)
    add_test(NAME ${folder} COMMAND test_${folder})
  endif()
endforeach()
