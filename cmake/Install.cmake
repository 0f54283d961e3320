# What `cmake --install` gives: the library, its headers, the command, willow::testing, and a package for find_package(willow).
include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/willow)

# The command finds the library wherever the prefix is moved to.
file(RELATIVE_PATH library_from_command ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(willow_cli PROPERTIES INSTALL_RPATH $ORIGIN/${library_from_command})

# All that a Boost.Test suite needs in order to run on Willow's devices.
add_library(willow_testing INTERFACE)
add_library(willow::testing ALIAS willow_testing)
set_target_properties(willow_testing PROPERTIES EXPORT_NAME testing)
target_include_directories(willow_testing INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include/willow/testing>
                                                    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/willow/testing>)
target_link_libraries(willow_testing INTERFACE willow Boost::unit_test_framework)

# In a wheel, the package's folder is the install prefix. A wheel has no links, and needs no headers.
if(SKBUILD)
  set_target_properties(willow PROPERTIES VERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  install(TARGETS willow willow_cli LIBRARY NAMELINK_SKIP)
  return()
endif()

install(TARGETS willow willow_testing EXPORT willow INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS willow_cli)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/willow ${PROJECT_BINARY_DIR}/include/willow
        DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

install(EXPORT willow NAMESPACE willow:: FILE willowTargets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(${PROJECT_BINARY_DIR}/willowConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${CMAKE_CURRENT_LIST_DIR}/willowConfig.cmake ${PROJECT_BINARY_DIR}/willowConfigVersion.cmake
        DESTINATION ${package_folder})

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The Willow project")
  set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "A graph compiler and runtime for ONNX inference")
  set(CPACK_PACKAGE_DESCRIPTION "The library, its headers and CMake package, and the willow command.")
  set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS libboost-test-dev)
  include(CPack)
endif()
