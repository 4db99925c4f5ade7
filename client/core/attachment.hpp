#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <string>
#include <utility>

#include "base/clock.hpp"
#include "client/core/deadlines.hpp"
#include "client/core/holds.hpp"
#include "client/core/ledgers.hpp"
#include "client/core/record.hpp"
#include "client/core/seat.hpp"
#include "client/core/shown_waits.hpp"

namespace evring::client {

// Everything that this process has in one arena. Once entered it is never destroyed.
class Attachment {
 public:
  explicit Attachment(Seat taken) : seat(std::move(taken)) {}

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

  const Seat seat;
  Ledgers ledgers{seat};
  Holds holds{*this, seat, ledgers};
  Deadlines deadlines{seat, holds};
  ShownWaits shown_waits{seat};

 private:
  std::atomic<int> leases_made_ = 0;
};

}  // namespace evring::client
