#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <utility>
#include <vector>

#include "base/clock.hpp"
#include "base/light_mutex.hpp"
#include "client/session/client_slot.hpp"

namespace evring::client {

// Shows the daemon this process's waits, for `evring why`. Nothing depends on them, so no wait ever
// asks for room: it has a fixed number of entries, and those that find none are shown later.
class WaitReport {
 public:
  enum class Who : std::uint8_t {
    kThread,       // Only it and kThreadOr take the last entries, so nothing hides a thread.
    kThreadAlso,   // A further record that the same thread needs.
    kThreadOr,     // The first of several, any of which will do for a thread.
    kAlternative,  // A further one of those, or a callback's.
    kStream,
  };

  struct Wait {
    shm::Ring* ring;
    std::uint64_t base;
    std::uint64_t position;
    base::Instant since;
    std::uint32_t ring_index;
  };

  // One wait's entry, or its place in the count of those that have none.
  class Place {
   public:
    Place() = default;
    Place(Place&& other) noexcept
        : owner_(std::exchange(other.owner_, nullptr)),
          waiter_(std::exchange(other.waiter_, nullptr)) {}
    Place& operator=(Place&& other) noexcept {
      std::swap(owner_, other.owner_);
      std::swap(waiter_, other.waiter_);
      return *this;
    }
    ~Place() {
      if (owner_ != nullptr) {
        owner_->vacate(waiter_);
      }
    }

    [[nodiscard]] bool is_shown() const noexcept { return waiter_ != nullptr; }

   private:
    friend WaitReport;
    WaitReport* owner_ = nullptr;
    shm::Waiter* waiter_ = nullptr;
  };

  explicit WaitReport(const ClientSlot& slot);

  void lease();

  // Does nothing if the wait is shown already.
  void show(Place& place, Who who, const Wait& wait) noexcept;

  // Nearly all stream waits are over before anybody could look, so the fast path only notes them.
  // It reads no clock either: `since` is set by the round that first finds them.
  void note_stream_wait(const Wait& wait) {
    const std::scoped_lock lock(noted_mutex_);
    if (noted_.size() == noted_.capacity()) [[unlikely]] {
      make_room();
    }
    noted_.push_back(wait);
  }

  // For the MaintenanceThread: shows the oldest of them that are still in progress.
  void show_stream_waits();

 private:
  void vacate(shm::Waiter* waiter) noexcept;
  void make_room();

  const ClientSlot& slot_;
  const std::uint32_t generation_;
  base::LightMutex free_mutex_;
  std::vector<shm::Waiter*> free_;
  base::LightMutex noted_mutex_;
  std::vector<Wait> noted_;
  std::vector<std::pair<Wait, Place>> shown_streams_;
  Place first_unshown_stream_;  // It counts for all of them.
};

}  // namespace evring::client
