#pragma once

#include <poll.h>

#include <atomic>
#include <condition_variable>
#include <list>
#include <mutex>
#include <vector>

#include "base/append_list.hpp"
#include "base/thread.hpp"
#include "client/runtime/stand_in.hpp"

namespace evring::client {

// The thread `evring-expect`, which looks after this process's StandIns. A worker's end makes a
// descriptor readable. Its declaration wakes nobody, so the thread also looks now and then.
class ExpectedProducers {
 public:
  // Stands in for `worker` on a held event, unless it has declared itself or ended already.
  void add(Hold& hold, pid_t worker);

  // At exit. Nobody will watch the remaining workers, so this process leaves their events as a lost
  // producer. Left to the daemon, a status of 0 would pass for the end of records yet to be made.
  void abandon();

  // In a forked child, which expects nobody.
  void close_inherited_descriptors() noexcept;

 private:
  // The number of a StandIn's descriptor, where a forked child can find it without the lock.
  using Listing = std::atomic<int>;
  static constexpr int kVacant = -1;
  using Listed = std::unique_ptr<Listing, void (*)(Listing*)>;

  struct Entry {
    Entry(Hold& hold, pid_t worker) : stand_in(hold, worker) {}

    StandIn stand_in;
    // Vacated before the descriptor is closed, or a child could close whatever took its number.
    Listed listed{nullptr, [](Listing* listing) { listing->store(kVacant); }};
  };

  void sleep_and_review();
  void dismiss_relieved();

  std::mutex mutex_;
  std::condition_variable added_;
  std::list<Entry> entries_;
  base::AppendList<Listing> listings_;
  std::vector<pollfd> polled_;  // The thread's. On its stack it would leak in a forked child.
  base::RepeatingThread thread_{"evring-expect", [this] { sleep_and_review(); }};
};

}  // namespace evring::client
