# Everything the product builds against. `scripts/build` installs it.

set(missing_packages)

# Notes Debian's and Ubuntu's package of a dependency that was not found, to name them all at once.
macro(evring_need found package)
  if(NOT ${found})
    list(APPEND missing_packages ${package})
  endif()
endmacro()

macro(evring_need_module name module package)
  if(PKG_CONFIG_FOUND)
    pkg_check_modules(${name} IMPORTED_TARGET ${module})
  endif()
  evring_need(${name}_FOUND ${package})
endmacro()

# As gRPC's dependencies ask. Without it, the second configure changes flags and rebuilds all.
set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)
find_package(PkgConfig)
evring_need(PKG_CONFIG_FOUND pkg-config)
find_package(Boost 1.74 CONFIG QUIET)
evring_need(Boost_FOUND libboost-dev)

# libevring
evring_need_module(nghttp2 libnghttp2 libnghttp2-dev)
evring_need_module(protobuf_c libprotobuf-c libprotobuf-c-dev)
find_program(EVRING_PROTOC_GEN_C protoc-gen-c)
evring_need(EVRING_PROTOC_GEN_C protobuf-c-compiler)

# evringd and evring
# Protobuf's own package knows that newer releases need Abseil, but Debian does not ship it.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf MODULE QUIET)
  evring_need(Protobuf_FOUND libprotobuf-dev)
  evring_need(Protobuf_PROTOC_EXECUTABLE protobuf-compiler)
endif()
find_program(EVRING_GRPC_PLUGIN grpc_cpp_plugin)
evring_need(EVRING_GRPC_PLUGIN protobuf-compiler-grpc)
if(Protobuf_FOUND AND EVRING_GRPC_PLUGIN) # Without them, gRPC's package stops the run.
  find_package(gRPC CONFIG QUIET)
endif()
evring_need(gRPC_FOUND libgrpc++-dev)
find_package(CLI11 CONFIG QUIET)
evring_need(CLI11_FOUND libcli11-dev)
find_package(spdlog CONFIG QUIET)
evring_need(spdlog_FOUND libspdlog-dev)
find_package(tomlplusplus CONFIG QUIET)
evring_need(tomlplusplus_FOUND libtomlplusplus-dev)
evring_need_module(prometheus prometheus-cpp-pull prometheus-cpp-dev)
find_path(EVRING_SYSTEMD_INCLUDE_DIR systemd/sd-daemon.h)
find_library(EVRING_SYSTEMD_LIBRARY NAMES libsystemd.so.0)
evring_need(EVRING_SYSTEMD_INCLUDE_DIR libsystemd-dev)
add_library(evring_systemd INTERFACE)
target_include_directories(evring_systemd SYSTEM INTERFACE ${EVRING_SYSTEMD_INCLUDE_DIR})
target_link_libraries(evring_systemd INTERFACE ${EVRING_SYSTEMD_LIBRARY})
evring_need_module(libcrypto libcrypto libssl-dev)

if(EVRING_PYTHON)
  find_package(Python 3.10 COMPONENTS Interpreter Development.Module)
  evring_need(Python_FOUND python3-dev)
endif()

if(missing_packages)
  list(JOIN missing_packages " " missing_packages)
  message(FATAL_ERROR "evring's build lacks some dependencies. On Debian or Ubuntu, run:\n"
                      "  sudo apt-get install ${missing_packages}")
endif()

# A wheel's build has cuda.h from NVIDIA's wheel, for machines with no CUDA Toolkit.
if(SKBUILD)
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c "import nvidia.cuda_runtime as it; print(it.__path__[0])"
    OUTPUT_VARIABLE cuda_wheel
    OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()

# The driver is loaded at run time, so its header is all that the back end needs.
if(EVRING_CUDA)
  find_path(
    EVRING_CUDA_INCLUDE_DIR cuda.h
    HINTS ${CUDAToolkit_ROOT} ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda ${cuda_wheel}
    PATH_SUFFIXES include)
endif()
if(EVRING_CUDA AND EVRING_CUDA_INCLUDE_DIR)
  add_library(evring_cuda_headers INTERFACE)
  target_include_directories(evring_cuda_headers SYSTEM INTERFACE ${EVRING_CUDA_INCLUDE_DIR})
  target_compile_definitions(evring_cuda_headers INTERFACE EVRING_HAVE_CUDA)
  message(STATUS "evring: CUDA back end: built against ${EVRING_CUDA_INCLUDE_DIR}/cuda.h")
elseif(EVRING_CUDA)
  message(STATUS "evring: CUDA back end: left out, as cuda.h was not found (set CUDA_HOME)")
else()
  message(STATUS "evring: CUDA back end: left out, as EVRING_CUDA is off")
endif()

if(EVRING_HIP)
  find_path(
    EVRING_HIP_INCLUDE_DIR hip/hip_runtime_api.h
    HINTS ENV HIP_PATH ENV ROCM_PATH /opt/rocm
    PATH_SUFFIXES include)
endif()
if(EVRING_HIP AND EVRING_HIP_INCLUDE_DIR)
  add_library(evring_hip_headers INTERFACE)
  target_include_directories(evring_hip_headers SYSTEM INTERFACE ${EVRING_HIP_INCLUDE_DIR})
  target_compile_definitions(evring_hip_headers INTERFACE EVRING_HAVE_HIP __HIP_PLATFORM_AMD__)
  message(STATUS "evring: HIP back end: built against ${EVRING_HIP_INCLUDE_DIR}/hip")
elseif(EVRING_HIP)
  message(STATUS "evring: HIP back end: left out, as its headers were not found (set ROCM_PATH)")
else()
  message(STATUS "evring: HIP back end: left out, as EVRING_HIP is off")
endif()
