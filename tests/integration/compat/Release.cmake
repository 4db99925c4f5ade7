# The real release, from the project's history: its headers, its libevring and its evringd.
# Defines the target evring::released, unless the checkout lacks the commit.

set(release_version 0.1.0)
set(release_commit ea333210507b4b300c30d179bc046f2c6076d0d5)
set(EVRING_RELEASES_DIR ${PROJECT_BINARY_DIR}/releases
    CACHE PATH "Where the tests build earlier releases; build folders can share it")
set(release_dir ${EVRING_RELEASES_DIR}/${release_version})

# Unpacked now and not in the build, since clang-tidy needs the headers too.
if(NOT EXISTS ${release_dir}/source)
  file(MAKE_DIRECTORY ${release_dir})
  execute_process(
    COMMAND git archive --output ${release_dir}/source.tar ${release_commit}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    RESULT_VARIABLE git_failed
    ERROR_QUIET)
  if(git_failed)
    message(STATUS "evring: tests against ${release_version}: skipped, as git cannot find it here")
    return()
  endif()
  file(ARCHIVE_EXTRACT INPUT ${release_dir}/source.tar DESTINATION ${release_dir}/unpacked)
  file(RENAME ${release_dir}/unpacked ${release_dir}/source)
  file(REMOVE ${release_dir}/source.tar)
endif()

set(release_targets evring evringd)
if(TARGET evring_cuda_headers)
  list(APPEND release_targets evring_sim_cuda) # Today's simulates only what today's library calls.
endif()

# As cheaply as it can be built: unoptimised, with no debug information and without HIP.
include(ExternalProject)
ExternalProject_Add(
  evring_release
  SOURCE_DIR ${release_dir}/source
  BINARY_DIR ${release_dir}/build
  CMAKE_ARGS -DCMAKE_C_COMPILER=${CMAKE_C_COMPILER} -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}
             -DCMAKE_BUILD_TYPE=None -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=0
             -DEVRING_TESTS=ON -DEVRING_HIP=OFF -DEVRING_CUDA=${EVRING_CUDA}
             -DEVRING_CUDA_INCLUDE_DIR=${EVRING_CUDA_INCLUDE_DIR}
  CMAKE_CACHE_ARGS "-DCMAKE_PREFIX_PATH:STRING=${CMAKE_PREFIX_PATH}"
  BUILD_COMMAND ${CMAKE_COMMAND} --build <BINARY_DIR> --target ${release_targets}
  BUILD_BYPRODUCTS <BINARY_DIR>/lib/libevring.so
  INSTALL_COMMAND "")

add_library(evring::released SHARED IMPORTED)
set_target_properties(evring::released PROPERTIES IMPORTED_LOCATION
                                                  ${release_dir}/build/lib/libevring.so)
target_include_directories(evring::released INTERFACE ${release_dir}/source/client/include)
add_dependencies(evring::released evring_release)
