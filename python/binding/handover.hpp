// Keeps an event alive on its way to another process.
//
// Process.start() drops its arguments before the child runs, and a queue drops what it has pickled.
// If the ring is reused before the receiver has opened it, the receiver can only see that the event
// is finished. That answers a waiter, but not one who was to record. So the sender keeps a
// reference to such an event, until somebody has recorded on it or 4,096 later ones have pushed it
// out.
#pragma once

#include <evring/evring.h>

#include <cstdint>

namespace evring::python {

// One for each Event. The GIL guards it all.
class Handover {
 public:
  static void before_fork() noexcept { ++epoch_; }
  static void after_fork_in_child() noexcept;
  static std::uint64_t epoch() noexcept { return epoch_; }

  // Gives up the kept event of that name, or with null all of them. Returns whether there was any.
  static bool give_up(const char* name) noexcept;

  void note_pickled() noexcept { is_pickled_ = true; }

  // Call when Python drops the event.
  void keep_for_receiver(evring_event* event) const noexcept {
    // An inherited event is its parent's to keep.
    if ((is_pickled_ || born_in_ != epoch_) && born_in_ >= first_epoch_) [[unlikely]] {
      keep(event);
    }
  }

 private:
  static void keep(evring_event* event) noexcept;

  static inline std::uint64_t epoch_ = 0;        // Counts forks.
  static inline std::uint64_t first_epoch_ = 0;  // Of this process.

  std::uint64_t born_in_ = epoch_;
  bool is_pickled_ = false;
};

}  // namespace evring::python
