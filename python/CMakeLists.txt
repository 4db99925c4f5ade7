# The Python package: in the build tree as python/evring/, and as the install component `python`.

execute_process(
  COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT
  OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(nanobind 3.1 CONFIG QUIET)
if(NOT nanobind_FOUND)
  message(FATAL_ERROR "evring's Python package needs nanobind. Install it with:\n"
                      "  ${Python_EXECUTABLE} -m pip install 'nanobind>=3.1,<4'")
endif()

nanobind_add_module(
  evring_python
  NB_DOMAIN evring NB_SUPPRESS_WARNINGS NOMINSIZE PROTECT_STACK
  binding/arguments.cpp
  binding/batches.cpp
  binding/buffer.cpp
  binding/channel.cpp
  binding/current_device.cpp
  binding/errors.cpp
  binding/event.cpp
  binding/event_class.cpp
  binding/exit_obligations.cpp
  binding/fence.cpp
  binding/fence_class.cpp
  binding/gil.cpp
  binding/import.cpp
  binding/keep_alive.cpp
  binding/memory_view.cpp
  binding/module.cpp
  binding/poller.cpp
  binding/pool.cpp
  binding/pooled_event.cpp
  binding/process.cpp
  binding/promise.cpp
  binding/slot.cpp
  binding/streams.cpp
  binding/wait.cpp)
target_include_directories(evring_python PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(evring_python PRIVATE evring evring_shm ${CMAKE_DL_LIBS})
# A RUNPATH would hide a conda Python's own libstdc++, and PyTorch could not be imported after evring.
target_link_options(evring_python PRIVATE LINKER:--disable-new-dtags)
add_dependencies(evring_python evringd evring_cli)

set(package ${PROJECT_BINARY_DIR}/python/evring)
set_target_properties(
  evring_python PROPERTIES OUTPUT_NAME _native UNITY_BUILD ON LIBRARY_OUTPUT_DIRECTORY ${package}
                           BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN/lib)

# nanobind's own sources are not ours to warn about or to lint.
get_target_property(nanobind_library evring_python LINK_LIBRARIES)
list(FILTER nanobind_library INCLUDE REGEX ^nanobind)
target_compile_options(${nanobind_library} PRIVATE -w)
set_target_properties(${nanobind_library} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

# Links, so that an edit of the Python half needs no build.
file(MAKE_DIRECTORY ${package})
file(GLOB python_half CONFIGURE_DEPENDS evring/*)
list(FILTER python_half EXCLUDE REGEX __pycache__)
foreach(source IN LISTS python_half CMAKE_RUNTIME_OUTPUT_DIRECTORY CMAKE_LIBRARY_OUTPUT_DIRECTORY)
  cmake_path(GET source FILENAME name)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()

# evring/_native.pyi is generated, and committed for type checkers and editors. This makes it anew.
add_custom_target(
  evring_python_stub
  COMMAND ${Python_EXECUTABLE} -m nanobind.stubgen --quiet --include-private --import ${package}
          --pattern-file ${CMAKE_CURRENT_SOURCE_DIR}/stub_patterns.txt
          --module _native --output-file ${PROJECT_BINARY_DIR}/_native.pyi
  DEPENDS evring_python
  # Not this folder, from which stubgen would import the package, and so the module a second time.
  WORKING_DIRECTORY ${PROJECT_BINARY_DIR}
  VERBATIM)

# The wheel's contents. The library finds evringd in ../bin.
set(wheel COMPONENT python EXCLUDE_FROM_ALL)
install(DIRECTORY evring DESTINATION . ${wheel} PATTERN __pycache__ EXCLUDE)
install(PROGRAMS $<TARGET_FILE:evring_python> DESTINATION evring ${wheel})
install(PROGRAMS $<TARGET_FILE:evringd> $<TARGET_FILE:evring_cli> DESTINATION evring/bin ${wheel})
install(PROGRAMS $<TARGET_FILE:evring> RENAME $<TARGET_SONAME_FILE_NAME:evring>
        DESTINATION evring/lib ${wheel})
