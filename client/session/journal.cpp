#include "client/session/journal.hpp"

#include <unistd.h>

#include "base/linux.hpp"
#include "client/session/session.hpp"

namespace evring::client {

void write_journal(JournalStep step, const Record& record, void* stream) noexcept {
  const ClientSlot& slot = record.hold->session->slot;
  shm::write_journal(slot.arena,
                     {.time = base::to_ns(base::Clock::now()),
                      .base = record.hold->base,
                      .position = record.position,
                      .stream = reinterpret_cast<std::uintptr_t>(stream),
                      .ring = record.ring().index(),
                      .step = step,
                      .client = slot.client,
                      .pid = slot.shared().identity.pid.load(),
                      .thread = base::thread_id(),
                      .is_unfinished = record.outcome() == shm::Outcome::kPending ? 1U : 0U});
}

}  // namespace evring::client
