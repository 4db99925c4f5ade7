#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <tuple>
#include <vector>

#include "base/clock.hpp"
#include "base/futex.hpp"
#include "base/nap_schedule.hpp"
#include "base/thread.hpp"
#include "client/session/record.hpp"
#include "client/wait/host_wait.hpp"

namespace evring::client {

// Waits for any number of records on behalf of callbacks, pollers and graphs. One thread drives it,
// by calling act_or_sleep(). Waking a second thread would take ten times as long as noticing a
// record does, so whoever wants to act promptly drives a Watcher of their own.
class Watcher {
 public:
  // Called once, and holds up the other actions. It owns whatever keeps the record's ring held.
  using Action = std::function<void(shm::Outcome)>;

  // Who has added an entry, so that they can cancel it.
  struct Key {
    const void* owner = nullptr;
    std::uint64_t tag = 0;
    bool is_reported = true;  // As a wait of the host. False if the owner reports it by itself.
  };

  void add(const Record& record, Key key, Action action);

  // Has the driving thread call `action` soon.
  void post(std::function<void()> action);

  // With no tag, all of the owner's. An action that is under way still runs.
  void cancel(const void* owner, std::optional<std::uint64_t> tag);

  // Runs the actions that are due. If there are none, sleeps until there may be.
  void act_or_sleep();

 private:
  struct Entry {
    Record record;
    Key key;
    Action action;
    base::Instant since;
    shm::Outcome outcome = shm::Outcome::kPending;
    WaitReport::Place place{};
  };
  // By serial number. They are destroyed outside the lock, since that may close an event.
  using Entries = std::map<std::uint64_t, Entry>;

  static void report(Entry& entry) noexcept;
  void move_out(Entries::iterator entry, Entries& to);
  void find_due_rings(base::Instant now);
  void look_at(const shm::Ring* ring, Entries& finished);

  base::Futex added_ = 0;
  std::mutex mutex_;
  Entries entries_;
  std::vector<std::function<void()>> posted_;
  std::uint64_t next_serial_ = 0;
  // Each ends with the serial number. Before it come the position, or the tag.
  std::map<std::tuple<const shm::Ring*, std::uint64_t, std::uint64_t>, Entries::iterator> by_ring_;
  std::map<std::tuple<const void*, std::uint64_t, std::uint64_t>, Entries::iterator> by_owner_;
  std::vector<const shm::Ring*> due_;  // Only these get a look, so that the others cost nothing.
  base::Instant last_change_;

  // For the driving thread alone.
  MultiRingSleep sleep_;
  std::vector<const shm::Ring*> on_gpu_;  // Due again after a nap.
  base::NapSchedule naps_;
  base::Instant end_of_nap_ = base::kNever;
  base::Instant next_full_look_;
};

class WatcherThread : public Watcher {
 public:
  explicit WatcherThread(const char* name) : thread_(name, [this] { act_or_sleep(); }) {}

  // Ahead of the first add(), some of whose callers have nobody to tell if the thread cannot start.
  void start() { thread_.start(); }
  void stop() noexcept { thread_.stop(); }

 private:
  base::RepeatingThread thread_;
};

}  // namespace evring::client
