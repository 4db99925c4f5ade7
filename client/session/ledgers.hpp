#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <vector>

#include "base/light_mutex.hpp"
#include "client/session/client_slot.hpp"
#include "client/session/leased_entries.hpp"
#include "gpu/context.hpp"
#include "shm/arena.hpp"

namespace evring::client {

// The records that one recorder of this process, the host or a GPU context, has made on one event.
// It outlives the event's close for as long as one of them is pending.
struct RecorderState : LeasedEntry {
  // Whether none of its records is pending.
  [[nodiscard]] bool is_free() const noexcept;

  // Set by Ledgers::open(). The context is null for the host.
  shm::Ledger* ledger = nullptr;
  shm::Ring* ring = nullptr;
  std::uint64_t base = 0;
  gpu::Context* context = nullptr;

  // The rest is under the ring's Hold::record_mutex.
  RecorderState* next = nullptr;

  // The last `run_length` positions up to `run_last` were all recorded on this one stream. The
  // count stops once it has passed a whole ring.
  std::uint64_t run_stream = 0;
  std::uint64_t run_last = 0;
  std::uint32_t run_length = 0;

  // The gpu::StreamInfo::key of `run_last`, and the StreamGuard's counter once it was enqueued.
  std::uint64_t last_stream = 0;
  std::uint64_t last_enqueued_at = 0;

  // Written under the mutex of Ledgers.
  std::atomic<bool> is_active = false;
};

// This process's ledgers in one arena, each in the RecorderState that uses it. One is active
// while it may have a stream record pending.
class Ledgers {
 public:
  explicit Ledgers(const ClientSlot& slot)
      : slot_(slot), recorders_(slot, shm::Resource::kLedgers) {}

  void lease_more();

  RecorderState& open(const shm::RingRef& ring, std::uint64_t base, gpu::Context* context);
  // Closes `first` and those that follow it.
  void close(RecorderState* first);

  // After each claim of a stream record, so that pending_stream_records() need not look at a
  // million others.
  void note_active(RecorderState& recorder) {
    if (!recorder.is_active.load()) [[unlikely]] {
      const std::scoped_lock lock(mutex_);
      activate(recorder);
    }
  }

  struct PendingRecord {
    std::uint32_t ring;
    std::uint64_t base;
    std::uint64_t position;
    gpu::Context* context;
  };

  // The stream records that are pending now; of a recorder's on one slot, only the last.
  std::vector<PendingRecord> pending_stream_records();

 private:
  void activate(RecorderState& recorder);
  bool stays_active(std::size_t index) noexcept;

  const ClientSlot& slot_;
  base::LightMutex mutex_;
  LeasedEntries<RecorderState> recorders_;
  std::vector<RecorderState*> active_;
};

}  // namespace evring::client
