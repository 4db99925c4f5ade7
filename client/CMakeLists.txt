# The control plane. It speaks gRPC through nghttp2 and protobuf-c, because gRPC C++ brings threads
# of its own and does not survive fork().
add_library(evring_grpc_client STATIC control/grpc_call.cpp control/grpc_exchange.cpp)
target_link_libraries(evring_grpc_client PUBLIC evring_base PRIVATE PkgConfig::nghttp2)

add_library(
  evring SHARED
  api/arguments.cpp
  api/event_api.cpp
  api/fence_api.cpp
  api/last_error.cpp
  api/many_api.cpp
  api/pool_api.cpp
  api/process_api.cpp
  api/producer_api.cpp
  control/daemon_client.cpp
  control/endpoint.cpp
  core/attachment.cpp
  core/deadlines.cpp
  core/event.cpp
  core/event_on_host.cpp
  core/expected_producers.cpp
  core/failed_waits.cpp
  core/graphs.cpp
  core/holds.cpp
  core/host_wait.cpp
  core/housekeeper.cpp
  core/journal.cpp
  core/keeper.cpp
  core/ledgers.cpp
  core/many.cpp
  core/poller.cpp
  core/pool.cpp
  core/process.cpp
  core/seat.cpp
  core/shown_waits.cpp
  core/stand_in.cpp
  core/stream_guard.cpp
  core/stream_log.cpp
  core/stream_records.cpp
  core/stream_waits.cpp
  core/timing.cpp
  core/trace.cpp
  core/unchecked.cpp
  core/watched_process.cpp
  core/watcher.cpp
  gpu/context.cpp
  gpu/context_probe.cpp
  gpu/driver.cpp)
add_library(evring::evring ALIAS evring)
target_include_directories(evring PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(evring PRIVATE evring_grpc_client evring_proto_c evring_shm Boost::headers
                                     ${CMAKE_DL_LIBS})

# In a unit as large as a unity build's, GCC would stop inlining even the one-liners of a record.
target_compile_options(evring PRIVATE $<$<CXX_COMPILER_ID:GNU>:--param=inline-unit-growth=200>)

file(RELATIVE_PATH bin_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_BINDIR})
set_property(SOURCE control/endpoint.cpp PROPERTY COMPILE_DEFINITIONS
                                                  EVRING_BIN_FROM_LIB="${bin_from_lib}")

if(TARGET evring_cuda_headers)
  target_sources(evring PRIVATE gpu/cuda/api.cpp gpu/cuda/context.cpp gpu/cuda/driver.cpp
                                gpu/cuda/kernels.cpp)
  target_link_libraries(evring PRIVATE evring_cuda_headers)
endif()

if(TARGET evring_hip_headers)
  target_sources(evring PRIVATE gpu/hip/api.cpp gpu/hip/context.cpp gpu/hip/driver.cpp
                                gpu/hip/probe.cpp)
  target_link_libraries(evring PRIVATE evring_hip_headers)
endif()

# nodelete: the library's threads and exit handlers outlive any dlclose().
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/libevring.map)
target_link_options(evring PRIVATE LINKER:--version-script=${exports} LINKER:-z,nodelete)
set_target_properties(evring PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0 LINK_DEPENDS ${exports})
