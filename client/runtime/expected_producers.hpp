#pragma once

#include <poll.h>

#include <atomic>
#include <functional>
#include <list>
#include <mutex>
#include <vector>

#include "base/append_list.hpp"
#include "base/clock.hpp"
#include "client/runtime/stand_in.hpp"

namespace evring::client {

// The StandIns of this process, which the LivenessThread's thread looks after. A worker's end makes
// a descriptor readable. Its declaration wakes nobody, so the thread also looks now and then.
class ExpectedProducers {
 public:
  // `on_added` must get the thread to call add_descriptors_to() again.
  explicit ExpectedProducers(std::function<void()> on_added) : on_added_(std::move(on_added)) {}

  // Stands in for `worker` on a held event, unless it has declared itself or ended already.
  void add(Hold& hold, pid_t worker);

  // Appends the descriptors to sleep on, and returns when to call review() if none gets readable.
  base::Instant add_descriptors_to(std::vector<pollfd>& polled) noexcept;

  // Dismisses the StandIns that have been relieved.
  void review() noexcept;

  // At exit. Nobody will watch the remaining workers, so this process leaves their events as a lost
  // producer. Left to the daemon, a status of 0 would pass for the end of records yet to be made.
  void abandon() noexcept;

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

  const std::function<void()> on_added_;
  std::mutex mutex_;
  std::list<Entry> entries_;
  base::AppendList<Listing> listings_;
  base::Instant next_review_ = base::kNever;
};

}  // namespace evring::client
