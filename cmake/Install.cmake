# What `cmake --install` gives: the library, its headers, the command, and a package for find_package(willow).
include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/willow)

# The command finds the library wherever the prefix is moved to.
file(RELATIVE_PATH library_from_command ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(willow_cli PROPERTIES INSTALL_RPATH $ORIGIN/${library_from_command})

install(TARGETS willow EXPORT willow INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS willow_cli)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/willow ${PROJECT_BINARY_DIR}/include/willow
        DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

# The library has no public dependencies, so the list of its targets is the whole package file.
install(EXPORT willow NAMESPACE willow:: FILE willowConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(${PROJECT_BINARY_DIR}/willowConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/willowConfigVersion.cmake DESTINATION ${package_folder})
