# Run at install time: makes the installed Python package stand alone.
#
# The libraries that it links are copied into evring/lib under names of their own, as auditwheel
# would do. The loader knows a library by its name, so neither can another copy in the process stand
# in for ours, nor ours for one that PyTorch or grpcio asks for later.

# Every system has these, and a process must have just one of each.
set(evring_system_libraries "^(ld-linux.*|lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\\+\\+))\\.so")

function(evring_run)
  execute_process(COMMAND ${ARGN} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

# Debian's record of a library's licence and authors, which must travel with it.
function(evring_copy_licences destination)
  find_program(dpkg_query dpkg-query NO_CACHE)
  if(NOT dpkg_query)
    return()
  endif()
  list(TRANSFORM ARGN REPLACE "^.*/" "*/" OUTPUT_VARIABLE patterns)
  execute_process(COMMAND ${dpkg_query} --search ${patterns} OUTPUT_VARIABLE owners ERROR_QUIET)
  string(REGEX REPLACE ":[^\n]*\n" ";" owners "${owners}")
  file(MAKE_DIRECTORY ${destination})
  foreach(owner IN LISTS owners)
    if(EXISTS /usr/share/doc/${owner}/copyright)
      file(COPY_FILE /usr/share/doc/${owner}/copyright ${destination}/${owner})
    endif()
  endforeach()
endfunction()

function(evring_bundle programs strip)
  find_program(patchelf patchelf NO_CACHE)
  if(NOT patchelf)
    message(FATAL_ERROR "evring's wheel needs patchelf. Install it with:\n"
                        "  sudo apt-get install patchelf")
  endif()
  file(REAL_PATH $ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/evring package)
  file(GLOB binaries ${package}/_native*.so ${package}/bin/* ${package}/lib/libevring.so.*)
  evring_run(${strip} --strip-unneeded ${binaries})

  file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${programs} RESOLVED_DEPENDENCIES_VAR libraries
       PRE_EXCLUDE_REGEXES ${evring_system_libraries})
  list(FILTER libraries EXCLUDE REGEX "/libevring\\.so")
  foreach(library IN LISTS libraries)
    cmake_path(GET library FILENAME name)
    string(REGEX REPLACE "\\.so" "-evring.so" own_name ${name})
    file(COPY_FILE ${library} ${package}/lib/${own_name})
    evring_run(${patchelf} --set-soname ${own_name} ${package}/lib/${own_name})
    list(APPEND binaries ${package}/lib/${own_name})
    list(APPEND renamings --replace-needed ${name} ${own_name})
  endforeach()
  evring_copy_licences(${package}/lib/licences ${libraries})

  foreach(binary IN LISTS binaries)
    cmake_path(GET binary PARENT_PATH folder)
    file(RELATIVE_PATH lib ${folder} ${package}/lib)
    evring_run(${patchelf} ${renamings} ${binary})
    # DT_RPATH, unlike DT_RUNPATH, comes before LD_LIBRARY_PATH.
    evring_run(${patchelf} --force-rpath --set-rpath "$ORIGIN/${lib}" ${binary})
  endforeach()
endfunction()
