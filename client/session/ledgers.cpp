#include "client/session/ledgers.hpp"

#include <algorithm>

#include "shm/ring.hpp"

namespace evring::client {

// The ring may have moved on to another event by now, but its signals only rise. The ledger of an
// offered block may be another process's.
bool RecorderState::is_free() const noexcept {
  return ring == nullptr || block->is_offered || !shm::owes(*ring, base, *ledger) ||
         ring->phase.load() != shm::kIntact;
}

void Ledgers::lease_more() {
  std::unique_lock lock(mutex_);
  recorders_.lease_more(lock);
}

RecorderState& Ledgers::open(const shm::RingRef& ring, std::uint64_t base, gpu::Context* context) {
  std::unique_lock lock(mutex_);
  RecorderState* recorder = nullptr;
  while ((recorder = recorders_.take()) == nullptr) {
    recorders_.lease_more(lock);
  }
  recorder->ledger = &slot_.arena.ledger(recorder->index);
  recorder->ring = &*ring;
  recorder->base = base;
  recorder->context = context;
  recorder->run_stream = 0;
  recorder->last_stream = 0;
  shm::assign(*recorder->ledger, ring.index());
  if (context != nullptr) {
    activate(*recorder);  // Now, so that its first record need not take the lock again.
  }
  return *recorder;
}

void Ledgers::close(RecorderState* first) {
  const std::scoped_lock lock(mutex_);
  for (RecorderState* recorder = first; recorder != nullptr; recorder = recorder->next) {
    recorders_.put_back(*recorder);
  }
}

void Ledgers::activate(RecorderState& recorder) {
  if (!recorder.is_active.load(std::memory_order_relaxed)) {
    active_.push_back(&recorder);
    recorder.is_active.store(true, std::memory_order_relaxed);
  }
}

bool Ledgers::stays_active(std::size_t index) noexcept {
  // A recorder claims and then reads the flag. This clears the flag and then reads `write`, which
  // that claim has released. So one of the two sees the other.
  RecorderState& recorder = *active_[index];
  recorder.is_active.store(false);
  static_cast<void>(recorder.ring->write.load());
  if (recorder.context != nullptr && !recorder.is_free()) {
    recorder.is_active.store(true, std::memory_order_relaxed);
    return true;
  }
  active_[index] = active_.back();
  active_.pop_back();
  return false;
}

std::vector<Ledgers::PendingRecord> Ledgers::pending_stream_records() {
  std::vector<PendingRecord> records;
  // The lock is taken anew for each, so that a long list holds up no recorder. Entries only move
  // toward the front, so going that way skips none.
  for (std::size_t end = SIZE_MAX;; --end) {
    const std::scoped_lock lock(mutex_);
    end = std::min(end, active_.size());
    if (end == 0) {
      return records;
    }
    if (!stays_active(end - 1)) {
      continue;
    }
    const RecorderState& recorder = *active_[end - 1];
    const shm::RingRef ring(slot_.arena, recorder.ledger->ring.load());
    for (std::uint32_t slot = 0; slot < shm::kSlots; ++slot) {
      // A claim beyond `write` is only an intent so far.
      const std::uint64_t claimed = recorder.ledger->claims[slot].load();
      if (claimed > ring->signals[slot].load() && claimed <= shm::last_claimed(*ring)) {
        records.push_back({ring.index(), recorder.base, claimed, recorder.context});
      }
    }
  }
}

}  // namespace evring::client
