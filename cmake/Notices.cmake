# Puts the licence notices of the libraries that the Python module is made with into the wheel's metadata.
# Only Debian's packages keep them in a known place, so scripts/wheel.sh refuses a wheel from elsewhere.

set(notices ${SKBUILD_METADATA_DIR}/licenses/third-party)

get_property(debian_packages DIRECTORY ${PROJECT_SOURCE_DIR} PROPERTY SAMEBITS_DEBIAN_PACKAGES)
foreach(package IN LISTS debian_packages)
  install(FILES /usr/share/doc/${package}/copyright DESTINATION ${notices} RENAME ${package}.txt OPTIONAL)
endforeach()
install(FILES /usr/share/common-licenses/Apache-2.0 DESTINATION ${notices} OPTIONAL) # Highway's notice refers to it

file(GLOB_RECURSE nanobind_licence ${NB_DIR}-*.dist-info/LICENSE)
install(FILES ${nanobind_licence} DESTINATION ${notices} RENAME nanobind.txt)

# For a library whose notice is only at the top of its header.
function(samebits_install_notice name header)
  file(READ ${header} text)
  string(FIND "${text}" "#ifndef" end)
  string(SUBSTRING "${text}" 0 ${end} notice)
  file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/${name}.txt "${notice}")
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name}.txt DESTINATION ${notices})
endfunction()

samebits_install_notice(robin-map ${NB_DIR}/ext/robin_map/include/tsl/robin_map.h)
if(SAMEBITS_BACKTRACE_HEADER)
  samebits_install_notice(libbacktrace ${SAMEBITS_BACKTRACE_HEADER})
endif()
