#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <utility>

#include "client/session/client_slot.hpp"
#include "client/session/deadlines.hpp"
#include "client/session/holds.hpp"
#include "client/session/ledgers.hpp"
#include "client/session/record.hpp"
#include "client/session/wait_report.hpp"

namespace evring::client {

// Everything that this process has in one arena. Once in use it is never destroyed.
class Session {
 public:
  explicit Session(ClientSlot taken) : slot(std::move(taken)) {}

  // Leases what the first record and wait need, so that they work even if the daemon is away by
  // then. After an error, a second call goes on where the first stopped. One thread at a time.
  void take_first_leases();
  [[nodiscard]] bool has_first_leases() const noexcept { return leases_taken_.load() == 3; }

  // Asks the daemon to break a held event, with this process as the culprit.
  void request_break(const Hold& hold, base::Code cause, const std::string& reason) const;

  // Calls `act` for this process's stream records that are pending now, each with its event held.
  // With a context, for that one's alone.
  void for_each_stream_record(const gpu::Context* context,
                              const std::function<void(const Record&)>& act);

  const ClientSlot slot;
  Ledgers ledgers{slot};
  Holds holds{*this, slot, ledgers};
  Deadlines deadlines{slot, holds};
  WaitReport wait_report{slot};

 private:
  std::atomic<int> leases_taken_ = 0;
};

}  // namespace evring::client
