# Installs the library, its headers and a package for find_package(samebits).

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# A compiler contracts a * b + c into one rounding only where the processor has the instruction. Without this flag, the
# arithmetic in our headers and in the user's own code would differ from one machine to the next.
target_compile_options(samebits INTERFACE $<INSTALL_INTERFACE:$<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off>>)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/samebits)
install(TARGETS samebits EXPORT samebits INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS samebits-selftest)
install(DIRECTORY src/samebits TYPE INCLUDE FILES_MATCHING PATTERN "*.h" PATTERN "methods.inc" PATTERN "cpu" EXCLUDE PATTERN "selftest" EXCLUDE)
install(EXPORT samebits NAMESPACE samebits:: FILE samebits-targets.cmake DESTINATION ${package_dir})

write_basic_package_version_file(samebits-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/samebits-config.cmake ${PROJECT_BINARY_DIR}/samebits-config-version.cmake
        DESTINATION ${package_dir})
