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

// Reports this process's waits in the arena's table of waiters, for `evring why`. Nothing depends
// on the report, so no wait ever asks the daemon for room: there is a fixed number of entries, and
// a wait that finds none is counted and tried again later.
class WaitReport {
 public:
  // Who waits. The last entries are kept for kThread and kThreadOr, so that no blocked thread is
  // missing from the report.
  enum class Who : std::uint8_t {
    kThread,       // A thread, for this record alone or for the first of several that it needs.
    kThreadAlso,   // That thread, for a further record.
    kThreadOr,     // A thread, for the first of several records, any of which will do.
    kAlternative,  // That thread for a further record, or a callback or a poller.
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

    [[nodiscard]] bool is_reported() const noexcept { return waiter_ != nullptr; }

   private:
    friend WaitReport;
    WaitReport* owner_ = nullptr;
    shm::Waiter* waiter_ = nullptr;
  };

  explicit WaitReport(const ClientSlot& slot);

  void lease();

  // Does nothing if the wait has its entry already.
  void report(Place& place, Who who, const Wait& wait) noexcept;

  // Nearly all stream waits are over before anybody could look, so the fast path only notes them.
  // It reads no clock either: `since` is set by the round that first finds them.
  void note_stream_wait(const Wait& wait) {
    const std::scoped_lock lock(noted_mutex_);
    if (noted_.size() == noted_.capacity()) [[unlikely]] {
      make_room();
    }
    noted_.push_back(wait);
  }

  // For the MaintenanceThread: reports the oldest of them that are still in progress, and returns
  // whether there is any.
  bool report_stream_waits();

 private:
  void vacate(shm::Waiter* waiter) noexcept;
  void make_room();

  const ClientSlot& slot_;
  const std::uint32_t generation_;
  base::LightMutex free_mutex_;
  std::vector<shm::Waiter*> free_;
  base::LightMutex noted_mutex_;
  std::vector<Wait> noted_;
  std::vector<std::pair<Wait, Place>> reported_streams_;
  Place first_unreported_stream_;  // Counts once for all that found no entry.
};

}  // namespace evring::client
