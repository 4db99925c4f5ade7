#include "tests/system/chaos/leak_check.hpp"

#include <sstream>

#include "tests/integration/failure/audit.hpp"
#include "tests/support/footprint.hpp"

namespace evring::chaos {
namespace {

using namespace std::chrono_literals;
using base::concat;

// Longer than the daemon keeps a slot for a client that died while it was attaching.
constexpr auto kCleanUpTime = 20s;

// AddressSanitizer holds freed memory back. With it, the daemon's exit status tells of leaks.
#ifdef __SANITIZE_ADDRESS__
constexpr std::int64_t kMaxGrowthKib = 1 << 20;
#else
constexpr std::int64_t kMaxGrowthKib = 2048;
#endif

// A block of each kind for every worker, several times over.
constexpr std::int64_t kMaxArenaKib = 8192;

std::int64_t heap_kib_of(pid_t pid) {
  const std::string field = "RssAnon:";
  const std::string status = test::read_file(concat("/proc/", pid, "/status"));
  return std::stoll(status.substr(status.find(field) + field.size()));
}

// Connections that are being closed come and go, so this is the least of several counts.
std::ptrdiff_t idle_descriptors_of(pid_t pid) {
  std::ptrdiff_t least = test::descriptor_count(pid);
  for (int i = 0; i < 10; ++i) {
    std::this_thread::sleep_for(10ms);
    least = std::min(least, test::descriptor_count(pid));
  }
  return least;
}

}  // namespace

LeakCheck::LeakCheck(World& world, test::Daemon& daemon)
    : world_(world),
      daemon_(daemon),
      anchor_([](test::Channel& parent) {
        parent.send(Event().ipc_handle());
        test::sleep_until_killed();
      }),
      arena_(test::fetch_arena(daemon, anchor_.receive<Handle>())),
      descriptors_(idle_descriptors_of(daemon.pid())) {}

void LeakCheck::note_warm_daemon() {
  warm_kib_ = daemon_.running() ? heap_kib_of(daemon_.pid()) : 0;
}

std::string LeakCheck::finish() {
  daemon_.resume();
  const auto leak = [this](const auto&... parts) {
    world_.report(Violation::kLeak, concat(parts...));
  };
  if (!test::eventually([&] { return test::census_of(arena_) == test::Census{.clients = 1}; },
                        kCleanUpTime)) {
    std::ostringstream census;
    census << test::census_of(arena_);
    leak("one idle client is left, but the arena has ", census.str());
  }
  const pid_t pid = daemon_.pid();
  if (!test::eventually([&] { return test::descriptor_count(pid) <= descriptors_; },
                        kCleanUpTime)) {
    leak("the daemon has ", test::descriptor_count(pid), " descriptors, up from ", descriptors_);
  }
  const std::int64_t growth_kib = heap_kib_of(pid) - warm_kib_;
  if (growth_kib > kMaxGrowthKib) {
    leak("the daemon has grown by ", growth_kib, " KiB since it was warm");
  }
  const std::int64_t arena_kib = test::allocated_bytes(arena_) / 1024;
  if (arena_kib > kMaxArenaKib) {
    leak("the arena has grown to ", arena_kib, " KiB");
  }
  if (const int status = daemon_.stop(); status != 0) {
    leak("the daemon stopped with status ", status);
  }
  return concat(" (arena ", arena_kib, " KiB, daemon's growth ", growth_kib, " KiB)");
}

}  // namespace evring::chaos
