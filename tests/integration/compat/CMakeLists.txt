include(Release.cmake)

evring_add_test(
  compat_test
  SOURCES deployment.cpp puppet.cpp release.cpp
          programs_test.cpp sharing_test.cpp sized_structs_test.cpp stored_test.cpp symbols_test.cpp
          upgrade_test.cpp
  LIBRARIES evring::evring evring_server evring_test_rpc
  DEPENDS evringd)

file(RELATIVE_PATH release_from_build ${PROJECT_BINARY_DIR} ${release_dir})
target_compile_definitions(
  compat_test PRIVATE EVRING_RELEASE_VERSION="${release_version}"
                      EVRING_RELEASE_FROM_BUILD="${release_from_build}"
                      EVRING_SOURCE_DIR="${PROJECT_SOURCE_DIR}" EVRING_NM="${CMAKE_NM}")

# Adds a program that is compiled against the release's headers and linked against its library.
# It has no run path: each test picks the libevring that it runs on.
function(evring_add_released_program name source)
  add_executable(${name} programs/${source})
  target_link_libraries(${name} PRIVATE evring::released ${ARGN})
  target_compile_options(${name} PRIVATE -O0)
  set_target_properties(${name} PROPERTIES SKIP_BUILD_RPATH ON)
  add_dependencies(compat_test ${name})
endfunction()

if(TARGET evring::released)
  evring_add_released_program(compat-c c_abi.c)
  evring_add_released_program(compat-puppet puppet.cpp evring_test_support)
  evring_add_released_program(compat-traffic traffic.cpp evring_base)
  if(TARGET evring_cuda_headers)
    evring_add_released_program(compat-stream stream.cpp evring_sim_cuda evring_cuda_headers)
  endif()
endif()
