#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <string>
#include <utility>

#include "base/clock.hpp"
#include "client/session/client_slot.hpp"
#include "client/session/deadlines.hpp"
#include "client/session/holds.hpp"
#include "client/session/ledgers.hpp"
#include "client/session/record.hpp"
#include "client/session/wait_report.hpp"

namespace evring::client {

// Everything that this process has in one arena. Once entered it is never destroyed.
class Session {
 public:
  explicit Session(ClientSlot taken) : slot(std::move(taken)) {}

  // Leases at once, so that the first record and wait work even if the daemon is away by then.
  // After an error, a second call goes on where the first stopped. One thread at a time.
  void equip();
  [[nodiscard]] bool is_equipped() const noexcept { return leases_made_.load() == 3; }

  // Asks the daemon to break a held event, with this process as the culprit.
  void request_break(const Hold& hold, base::Code cause, const std::string& reason) const;

  // The context's pending records.
  void for_each_debt_of(const gpu::Context& context, const std::function<void(const Record&)>& act);

  // Breaks the events on which a context that will never run again has a pending record.
  void break_debts_of(const gpu::Context& context, const std::string& reason);

  // Waits for the stream records that are pending now. False if the deadline came first.
  [[nodiscard]] bool flush(base::Deadline deadline);

  const ClientSlot slot;
  Ledgers ledgers{slot};
  Holds holds{*this, slot, ledgers};
  Deadlines deadlines{slot, holds};
  WaitReport wait_report{slot};

 private:
  std::atomic<int> leases_made_ = 0;
};

}  // namespace evring::client
