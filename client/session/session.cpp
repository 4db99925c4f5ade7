#include "client/session/session.hpp"

#include "client/runtime/process.hpp"
#include "client/wait/host_wait.hpp"
#include "shm/breaking.hpp"
#include "shm/ring.hpp"

namespace evring::client {
namespace {

// Calls `act(Hold&)` with the debt's event held, unless that is gone, and its records with it.
void with_event_of(Holds& holds, const Ledgers::Debt& debt, const auto& act) {
  Holds::Opened opened{};
  try {
    opened = holds.open({.ring = debt.ring.index(), .base = debt.base});
  } catch (const base::Error&) {
    return;
  }
  if (opened.is_live) {
    const auto release = [&holds, generation = Process::generation()](Hold* hold) {
      if (generation == Process::generation()) {  // The interrupt check may fork.
        holds.release(*hold);
      }
    };
    act(*std::unique_ptr<Hold, decltype(release)>(opened.hold, release));
  }
}

}  // namespace

void Session::equip() {
  for (; !is_equipped(); ++leases_made_) {
    if (leases_made_ == 0) {
      ledgers.lease_more();
    } else if (leases_made_ == 1) {
      deadlines.lease_more();
    } else {
      wait_report.lease();
    }
  }
}

void Session::request_break(const Hold& hold, base::Code cause, const std::string& reason) const {
  shm::request_break(hold.ring, {cause, reason, shm::load(slot.shared().identity)});
  shm::call_daemon(hold.ring);
}

void Session::for_each_debt_of(const gpu::Context& context,
                               const std::function<void(const Record&)>& act) {
  for (const Ledgers::Debt& debt : ledgers.stream_debts()) {
    if (debt.context == &context) {
      with_event_of(holds, debt, [&](const Hold& hold) { act({&hold, debt.position}); });
    }
  }
}

void Session::break_debts_of(const gpu::Context& context, const std::string& reason) {
  for_each_debt_of(context, [&](const Record& debt) {
    if (debt.ring()->cause.load() == 0) {
      request_break(*debt.hold, base::Code::kDeviceError, reason);
    }
  });
}

bool Session::flush(base::Deadline deadline) {
  bool in_time = true;
  for (const Ledgers::Debt& debt : ledgers.stream_debts()) {
    with_event_of(holds, debt, [&](const Hold& hold) {
      in_time = in_time && await_outcome({&hold, debt.position}, EVRING_WAIT_ADAPTIVE, deadline) !=
                               shm::Outcome::kPending;
    });
  }
  return in_time;
}

}  // namespace evring::client
