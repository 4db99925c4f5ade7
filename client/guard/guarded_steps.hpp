// What the StreamGuard knows of a stream's waits, and of the records that were made behind them.
//
// A process numbers its stream waits, and the failures that it tells the program of, from one
// counter. A record takes the counter as it stands, so it is behind each wait on its stream whose
// number is no greater, and after each such telling.
#pragma once

#include <atomic>
#include <compare>
#include <cstdint>
#include <utility>

#include "client/session/record.hpp"
#include "client/session/session.hpp"
#include "gpu/context.hpp"

namespace evring::client {

struct StreamKey {
  // Nothing tells on which stream a graph is launched, so it counts as on all of its context's.
  static constexpr std::uint64_t kAnyStream = 0;

  gpu::Context* context;
  std::uint64_t stream;  // A gpu::StreamInfo::key.

  [[nodiscard]] bool is_any() const noexcept { return stream == kAnyStream; }
  [[nodiscard]] bool overlaps(const StreamKey& other) const noexcept {
    return context == other.context && (is_any() || other.is_any() || stream == other.stream);
  }
  friend auto operator<=>(const StreamKey&, const StreamKey&) = default;
};

// A Record with a reference of its own to the hold. While it lasts the ring keeps its event, and a
// break shuts this process's gates.
class HeldRecord : public Record {
 public:
  explicit HeldRecord(const Record& record) : Record(record) {
    hold->session->holds.retain(counted());
  }
  HeldRecord(HeldRecord&& other) noexcept : Record(other) { other.hold = nullptr; }
  HeldRecord& operator=(HeldRecord&& other) noexcept {
    std::swap<Record>(*this, other);
    return *this;
  }
  ~HeldRecord() {
    if (hold != nullptr) {
      hold->session->holds.release(counted());
    }
  }

 private:
  // No Hold is const, and its count is no part of what a Record sees.
  [[nodiscard]] Hold& counted() const noexcept { return const_cast<Hold&>(*hold); }
};

// The part of an Event through which the program holds fences.
class FenceOwner {
 public:
  [[nodiscard]] bool may_hold_any() const noexcept {
    return held_.load(std::memory_order_relaxed) != 0;
  }

  // Under the StreamGuard's mutex. A wait that completes is not counted off.
  void count(int change) noexcept {
    held_.store(held_.load(std::memory_order_relaxed) + change, std::memory_order_relaxed);
  }

 private:
  std::atomic<std::uint32_t> held_ = 0;
};

// How the program has taken charge of a wait's failure in advance, if it has.
struct Responsibility {
  FenceOwner* owner = nullptr;  // Null unless it holds the fence.
  bool is_checked = false;      // It has said so, or has given a status word.

  void note_held() const noexcept {
    if (owner != nullptr) {
      owner->count(1);
    }
  }
};

struct GuardedWait {
  Record record;
  std::uint64_t number;
  Responsibility responsibility;
  gpu::Verdict verdict{};    // Only with a status word.
  bool is_reported = false;  // To `evring why`.
  bool has_failed = false;   // And has been handed to FailedWaits.
};

// The event's last record on the same stream.
struct Predecessor {
  std::uint64_t position = 0;  // 0 if there is none.
  // The counter once it had been enqueued: it is ahead of each wait with a greater number.
  std::uint64_t number = 0;
};

struct GuardedRecord {
  Record record;
  std::uint64_t number;
  Predecessor predecessor{};
};

}  // namespace evring::client
