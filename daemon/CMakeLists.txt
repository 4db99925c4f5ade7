# What the daemon does, with no socket and no thread.
add_library(
  evring_daemon STATIC
  config.cpp
  log.cpp
  domain/arenas.cpp
  domain/breaker.cpp
  domain/clients.cpp
  domain/deadlines.cpp
  domain/debtors.cpp
  domain/desertion.cpp
  domain/domain.cpp
  domain/epitaphs.cpp
  domain/events.cpp
  domain/hosted_arena.cpp
  domain/inspector.cpp
  domain/leases.cpp
  domain/loss_log.cpp
  domain/name_index.cpp
  domain/names.cpp
  domain/reaper.cpp
  domain/roster.cpp
  domain/siphash.cpp
  domain/trace_source.cpp
  domain/traces.cpp
  domain/waiting.cpp
  domain/waits.cpp
  domain/watches.cpp)
target_link_libraries(evring_daemon PUBLIC evring_shm PRIVATE spdlog::spdlog PkgConfig::tomlplusplus)

# How callers reach it.
add_library(
  evring_server STATIC
  metrics/call_timer.cpp
  metrics/census.cpp
  metrics/endpoint.cpp
  metrics/gauges.cpp
  metrics/tally.cpp
  server/client_service.cpp
  server/connections.cpp
  server/custody.cpp
  server/death_watch.cpp
  server/descriptor_service.cpp
  server/domain_thread.cpp
  server/event_service.cpp
  server/grpc_server.cpp
  server/impatience.cpp
  server/listeners.cpp
  server/messages.cpp
  server/registry.cpp
  server/server.cpp
  server/trace_service.cpp)
target_link_libraries(evring_server PUBLIC evring_daemon evring_proto
                      PRIVATE gRPC::grpc++_reflection PkgConfig::prometheus PkgConfig::systemd)

add_executable(evringd main.cpp detach.cpp)
target_link_libraries(evringd PRIVATE evring_server evring_proto_health CLI11::CLI11)
