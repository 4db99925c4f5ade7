# Runs during `cmake --install`, since only then is the prefix known. Needs bindir and sysconfdir.

get_filename_component(prefix "${CMAKE_INSTALL_PREFIX}/" ABSOLUTE)
cmake_path(ABSOLUTE_PATH bindir BASE_DIRECTORY "${prefix}")
if(prefix STREQUAL "/usr")
  cmake_path(ABSOLUTE_PATH sysconfdir BASE_DIRECTORY /)
else()
  cmake_path(ABSOLUTE_PATH sysconfdir BASE_DIRECTORY "${prefix}")
endif()

set(config "${sysconfdir}/evring/evringd.toml")
if(EXISTS "$ENV{DESTDIR}${config}")
  message(STATUS "Keeping: $ENV{DESTDIR}${config}")
else()
  file(INSTALL "${CMAKE_CURRENT_LIST_DIR}/evringd.toml" DESTINATION "${sysconfdir}/evring")
endif()

foreach(name evringd.service evring-relay@.service)
  set(unit "${prefix}/lib/systemd/system/${name}")
  message(STATUS "Installing: $ENV{DESTDIR}${unit}")
  configure_file("${CMAKE_CURRENT_LIST_DIR}/${name}.in" "$ENV{DESTDIR}${unit}" @ONLY
                 NO_SOURCE_PERMISSIONS)
  list(APPEND CMAKE_INSTALL_MANIFEST_FILES "${unit}")
endforeach()
