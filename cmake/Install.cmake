# What `cmake --install` gives: the programs, the library, its headers, a CMake package and a
# pkg-config file. The installed tree can be moved.

include(CMakePackageConfigHelpers)

# One search path for both trees. To leave room for rewriting it, CMake would pad the build tree's
# with empty entries, which the loader takes for the current folder.
file(RELATIVE_PATH lib_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_property(TARGET evringd evring_cli evring APPEND PROPERTY INSTALL_RPATH
                                                              $ORIGIN/${lib_from_bin} $ORIGIN/../lib)
set_target_properties(evringd evring_cli evring PROPERTIES BUILD_WITH_INSTALL_RPATH ON
                                                           INSTALL_RPATH_USE_LINK_PATH ON)

# If `sudo cmake --install` created this, no later install of the user's own could write it.
if(NOT EXISTS ${CMAKE_BINARY_DIR}/install_manifest.txt)
  file(TOUCH ${CMAKE_BINARY_DIR}/install_manifest.txt)
endif()

install(TARGETS evringd evring_cli)
install(TARGETS evring EXPORT evring INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/evring TYPE INCLUDE REGEX "(layers|mirroring)\\.h" EXCLUDE)

# libevring exposes none of its dependencies, so the exported target is the whole package.
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/evring)
install(EXPORT evring NAMESPACE evring:: FILE evringConfig.cmake DESTINATION ${package_dir})
write_basic_package_version_file(evringConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/evringConfigVersion.cmake DESTINATION ${package_dir})

file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/evring.pc.in evring.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/evring.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
