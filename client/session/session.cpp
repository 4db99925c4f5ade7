#include "client/session/session.hpp"

#include <memory>

#include "base/generation.hpp"
#include "shm/breaking.hpp"

namespace evring::client {

void Session::take_first_leases() {
  for (; !has_first_leases(); ++leases_taken_) {
    if (leases_taken_ == 0) {
      ledgers.lease_more();
    } else if (leases_taken_ == 1) {
      deadlines.lease_more();
    } else {
      wait_report.lease();
    }
  }
}

void Session::request_break(const Hold& hold, base::Code cause, const std::string& reason) const {
  shm::request_break(hold.ring, {cause, reason, shm::load(slot.shared().identity)});
  shm::wake_daemon(hold.ring);
}

void Session::for_each_stream_record(const gpu::Context* context,
                                     const std::function<void(const Record&)>& act) {
  const auto release = [this, generation = base::Generation::current()](Hold* hold) {
    if (generation ==
        base::Generation::current()) {  // `act` may run an interrupt check that forks.
      holds.release(*hold);
    }
  };
  for (const Ledgers::PendingRecord& pending : ledgers.pending_stream_records()) {
    if (context != nullptr && pending.context != context) {
      continue;
    }
    // The program may have closed the event, and it is gone if its records have finished since.
    if (Hold* hold = holds.open_if_live(pending.ring, pending.base)) {
      const std::unique_ptr<Hold, decltype(release)> held(hold, release);
      act({hold, pending.position});
    }
  }
}

}  // namespace evring::client
