# The domains and their threads. It has no socket and no gRPC, so ThreadSanitizer can run all of it.
add_library(
  evring_daemon STATIC
  os/log.cpp
  arena/arenas.cpp
  arena/buffer_table.cpp
  arena/channel_view.cpp
  arena/client_table.cpp
  arena/leases.cpp
  arena/loss_log.cpp
  arena/pin.cpp
  arena/retired_rings.cpp
  arena/saved_arena.cpp
  failure/breaker.cpp
  failure/broken_event_cache.cpp
  failure/deadlines.cpp
  failure/desertion_check.cpp
  failure/reaper.cpp
  events/buffers.cpp
  events/events.cpp
  events/names.cpp
  events/pending_calls.cpp
  events/watches.cpp
  inspect/blame.cpp
  inspect/client_listing.cpp
  inspect/inspector.cpp
  inspect/trace_source.cpp
  inspect/traces.cpp
  inspect/wait_listing.cpp
  runtime/arena_state_file.cpp
  runtime/death_watch.cpp
  runtime/domain.cpp
  runtime/domain_registry.cpp
  runtime/domain_thread.cpp
  runtime/snapshot.cpp)
target_link_libraries(evring_daemon PUBLIC evring_shm Boost::headers
                      PRIVATE spdlog::spdlog evring_systemd)

add_library(evring_daemon_config STATIC config/config.cpp)
target_link_libraries(evring_daemon_config PUBLIC evring_shm PRIVATE tomlplusplus::tomlplusplus)

# How callers reach the domains.
add_library(
  evring_server STATIC
  os/embedded_folder.cpp
  os/interruptible_close.cpp
  os/listeners.cpp
  metrics/call_timer.cpp
  metrics/counters.cpp
  metrics/endpoint.cpp
  metrics/gauges.cpp
  server/client_service.cpp
  server/connections.cpp
  server/descriptor_service.cpp
  server/event_service.cpp
  server/grpc_server.cpp
  server/messages.cpp
  server/server.cpp
  server/trace_service.cpp)
target_link_libraries(evring_server PUBLIC evring_daemon evring_daemon_config evring_proto
                      PRIVATE gRPC::grpc++_reflection PkgConfig::prometheus evring_systemd)
# Boost 1.74's JSON parser includes a header that Boost itself has deprecated.
target_compile_definitions(evring_server PRIVATE BOOST_BIND_GLOBAL_PLACEHOLDERS)

add_executable(evringd main.cpp os/detach.cpp)
target_link_libraries(evringd PRIVATE evring_server evring_proto_health CLI11::CLI11)
