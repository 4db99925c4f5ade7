// What the library tells `evring trace`. While nobody traces, each step costs one load.
#pragma once

#include "client/session/record.hpp"
#include "shm/journal.hpp"

namespace evring::client {

using shm::JournalStep;

[[gnu::cold, gnu::noinline]] void write_journal(JournalStep step, const Record& record,
                                                void* stream) noexcept;

inline void journal(JournalStep step, const Record& record, void* stream = nullptr) noexcept {
  if (shm::is_journal_on(record.ring().arena())) [[unlikely]] {
    write_journal(step, record, stream);
  }
}

}  // namespace evring::client
