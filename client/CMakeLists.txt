# The control plane. It speaks gRPC through nghttp2 and protobuf-c, because gRPC C++ brings threads
# of its own and does not survive fork().
add_library(evring_grpc_client STATIC control/grpc_call.cpp control/grpc_exchange.cpp)
target_link_libraries(evring_grpc_client PUBLIC evring_base PRIVATE PkgConfig::nghttp2)

# The layers below events, which the unit tests use without a daemon.
add_library(
  evring_client_parts STATIC
  control/daemon_client.cpp
  control/endpoint.cpp
  session/deadlines.cpp
  session/holds.cpp
  session/journal.cpp
  session/ledgers.cpp
  session/session.cpp
  session/wait_report.cpp
  wait/host_wait.cpp
  wait/nvtx.cpp
  wait/watcher.cpp
  guard/failed_waits.cpp
  guard/stream_guard.cpp
  guard/stream_log.cpp
  guard/unchecked.cpp
  runtime/expected_producers.cpp
  runtime/fault_detector.cpp
  runtime/liveness_thread.cpp
  runtime/maintenance_thread.cpp
  runtime/process.cpp
  runtime/sessions.cpp
  runtime/stand_in.cpp
  runtime/stream_runtime.cpp
  runtime/watched_process.cpp)
target_link_libraries(evring_client_parts PUBLIC evring_gpu evring_grpc_client evring_proto_c
                                                 Boost::headers)

add_library(
  evring SHARED
  event/break_after.cpp
  event/buffer.cpp
  event/event.cpp
  event/event_on_host.cpp
  event/graphs.cpp
  event/many.cpp
  event/poller.cpp
  event/pool.cpp
  event/stream_records.cpp
  event/stream_waits.cpp
  event/timing.cpp
  api/arguments.cpp
  api/buffer_api.cpp
  api/event_api.cpp
  api/fence_api.cpp
  api/last_error.cpp
  api/layers_api.cpp
  api/many_api.cpp
  api/mirroring_api.cpp
  api/pool_api.cpp
  api/process_api.cpp)
add_library(evring::evring ALIAS evring)
target_include_directories(evring PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(evring PRIVATE evring_client_parts)

# In a unit as large as a unity build's, GCC would stop inlining even the one-liners of a record.
target_compile_options(evring_client_parts PUBLIC $<$<CXX_COMPILER_ID:GNU>:--param=inline-unit-growth=200>)

file(RELATIVE_PATH bin_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_BINDIR})
set_property(SOURCE control/endpoint.cpp PROPERTY COMPILE_DEFINITIONS
                                                  EVRING_BIN_FROM_LIB="${bin_from_lib}")

# nodelete: the library's threads and exit handlers outlive any dlclose().
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/libevring.map)
target_link_options(evring PRIVATE LINKER:--version-script=${exports} LINKER:-z,nodelete)
set_target_properties(evring PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0 LINK_DEPENDS ${exports})
