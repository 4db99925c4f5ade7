#pragma once

#include <poll.h>

#include <atomic>
#include <list>
#include <mutex>
#include <vector>

#include "base/append_list.hpp"
#include "base/futex.hpp"
#include "base/thread.hpp"
#include "client/runtime/stand_in.hpp"

namespace evring::client {

// Looks after this process's StandIns. A worker's end makes a descriptor readable, and its
// declaration rings a bell in the arena. No thread can sleep on both kinds, so `evring-expect` has
// the first and `evring-declared` the second.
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

  void await_end();
  void await_declaration();
  void dismiss_relieved();

  std::mutex mutex_;
  base::UniqueFd added_;  // An eventfd.
  base::Futex new_bell_ = 0;
  std::vector<const base::Futex*> bells_;
  std::list<Entry> entries_;
  base::AppendList<Listing> listings_;
  // The threads'. On their stacks these would leak in a forked child.
  std::vector<pollfd> polled_;
  std::vector<base::FutexValue> awaited_;
  base::RepeatingThread ends_{"evring-expect", [this] { await_end(); }};
  base::RepeatingThread declarations_{"evring-declared", [this] { await_declaration(); }};
};

}  // namespace evring::client
