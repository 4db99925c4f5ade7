#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "daemon/arena/arenas.hpp"
#include "daemon/arena/domain_environment.hpp"
#include "daemon/events/events.hpp"
#include "daemon/failure/breaker.hpp"
#include "daemon/inspect/inspector.hpp"
#include "daemon/inspect/traces.hpp"
#include "daemon/os/log.hpp"

namespace evring::daemon {

// What a client's libevring says about itself when it attaches.
struct LibraryVersion {
  std::string version;
  std::uint32_t layout_version = shm::kLayoutVersion;
  std::uint64_t features = shm::kKnownFeatures;
};

struct AttachResult {
  shm::ArenaId arena;
  ClientTable::Admission admission;
};

// evring.v1.DomainStatus without Protobuf.
struct DomainStatus {
  std::uint32_t arenas = 0;
  std::uint32_t clients = 0;
  std::uint64_t events = 0;
  std::uint64_t names = 0;
  std::uint64_t pending_records = 0;
  std::uint64_t leased_rings = 0;
  std::uint64_t retired_rings = 0;
  std::uint64_t recorders = 0;
  std::uint64_t wait_entries = 0;
  std::uint64_t memory_bytes = 0;
  std::uint32_t waits = 0;
  BufferTable::Usage buffers;
};

// All that the daemon does for one set of processes that trust each other. It has no socket, no
// thread and no lock: DomainThread gives it the one thread that may call it.
class Domain {
 public:
  explicit Domain(DomainEnvironment environment);
  Domain(const Domain&) = delete;
  Domain& operator=(const Domain&) = delete;
  ~Domain() = default;

  // Acts on deaths, requests and deadlines, and answers waits. Returns when to call again, unless
  // an arena's doorbell, activity word or inbox changes first.
  Instant tick();

  // Admits a client to the arena with this id, or else to the primary one.
  AttachResult attach(const std::optional<shm::ArenaId>& id, const LibraryVersion& library);
  std::vector<std::uint32_t> lease(const shm::ArenaId& id, std::uint32_t client,
                                   std::uint32_t resource, std::uint32_t blocks);

  // Takes in an arena from a client or from systemd, unless it is here already.
  HostedArena& adopt(base::UniqueFd fd);

  // Replaces the pid that a client gave for itself with the one that the daemon sees, which differs
  // if the client is in another PID namespace.
  static void correct_pid(HostedArena& arena, std::uint32_t client, pid_t pid);

  [[nodiscard]] const DomainEnvironment& environment() const noexcept { return environment_; }
  [[nodiscard]] Arenas& arenas() noexcept { return arenas_; }
  [[nodiscard]] Events& events() noexcept { return events_; }
  [[nodiscard]] Inspector& inspector() noexcept { return inspector_; }
  [[nodiscard]] Traces& traces() noexcept { return traces_; }
  [[nodiscard]] ThrottledLog& log() noexcept { return log_; }
  [[nodiscard]] const BreakCounts& breaks() const noexcept { return breaker_.counts(); }
  // It pins nothing, so polling it keeps no arena in use.
  DomainStatus status();

  // Whether nobody would miss the domain: no client, no kept event, no waiting call. It may lag by
  // a second in becoming true.
  [[nodiscard]] bool is_idle();

  // Call before the domain is closed to make room for another.
  void drop_idle_arenas();

  // Call when the daemon stops, so that the next one does not wait for arenas that no client is
  // left to hand back.
  void forget_arenas_without_clients();

 private:
  void recover(HostedArena& arena);
  void reap_dead_clients();
  void sweep(Instant now);

  DomainEnvironment environment_;
  ThrottledLog log_;
  Arenas arenas_{environment_};
  Breaker breaker_{environment_, arenas_, log_};
  Events events_{environment_, arenas_, breaker_};
  Inspector inspector_{environment_, arenas_, breaker_, events_.pending_calls()};
  Traces traces_{environment_, arenas_};
  Instant next_sweep_;
};

}  // namespace evring::daemon
