// How a host thread waits. A wait also ends, as at its deadline, when the application's interrupt
// check asks for that.
#pragma once

#include <evring/evring.h>

#include <functional>
#include <span>
#include <vector>

#include "base/clock.hpp"
#include "base/futex.hpp"
#include "client/session/record.hpp"

namespace evring::client {

// kPending if the deadline came first.
shm::Outcome await_outcome(Record record, evring_wait_policy policy, base::Deadline deadline);

// Until the record has been made or has failed. False if the deadline came first.
bool await_made(Record record, evring_wait_policy policy, base::Deadline deadline);

// Until the record is over, in a call that the program does not expect to block, and whose wait is
// therefore neither reported nor interrupted. False if the deadline came first.
bool await_outcome_briefly(Record record, base::Deadline deadline) noexcept;

// Until the daemon has broken the event, or the deadline.
void await_break(const shm::RingRef& ring, base::Deadline deadline) noexcept;

// Until one of the records has completed or failed. False if the deadline came first.
bool await_any(std::span<const Record> records, base::Deadline deadline,
               const std::function<void()>& before_sleep);

// One sleep on many rings. Their recorders ring each arena's activity word, which all such
// sleepers share.
class MultiRingSleep {
 public:
  // Returns the record's outcome. If it is pending, its end cuts the sleep short.
  shm::Outcome watch(const Record& record);
  void also_wake_on(base::FutexValue word) { words_.push_back(word); }

  // Whether a sleep would end at once.
  [[nodiscard]] bool has_news() const noexcept;
  // `since` is when the waiting began, which sets how soon to look again for a GPU's write.
  [[nodiscard]] base::Instant next_look(base::Instant since) const noexcept;
  // Returns whether a signal handler has run.
  bool sleep(base::Instant since, base::Instant until) const noexcept;

 private:
  std::vector<base::FutexValue> words_;
  bool awaits_gpu_ = false;
};

}  // namespace evring::client
