cmake_minimum_required(VERSION 3.25)
project(
  evring
  VERSION 0.2.0
  DESCRIPTION "Events shared between processes and devices"
  LANGUAGES C CXX)

option(EVRING_CUDA "Build the CUDA back end if the CUDA Toolkit's headers are found" ON)
option(EVRING_HIP "Build the HIP back end if ROCm's headers are found" ON)
option(EVRING_PYTHON "Build the Python package; needs nanobind" OFF)
option(EVRING_TESTS "Build the tests, benchmarks and examples" ${PROJECT_IS_TOP_LEVEL})
option(EVRING_FUZZ "Instrument everything for libFuzzer and build the fuzzers; needs Clang" OFF)
option(EVRING_WERROR "Treat warnings as errors" OFF)
set(EVRING_SANITIZE "" CACHE STRING "A value for -fsanitize=, such as address,undefined")

include(GNUInstallDirs)
include(cmake/Compiler.cmake)
include(cmake/Dependencies.cmake)

add_subdirectory(base)
add_subdirectory(shm)
add_subdirectory(gpu)
add_subdirectory(proto)
add_subdirectory(client)
add_subdirectory(channel)
add_subdirectory(daemon)
add_subdirectory(relay)
add_subdirectory(cli)
add_subdirectory(deploy)
if(EVRING_PYTHON)
  add_subdirectory(python)
endif()

include(cmake/Install.cmake)

if(EVRING_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(bench)
  add_subdirectory(tests)
endif()
