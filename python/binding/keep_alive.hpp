// Keeps an event alive on its way to another process.
//
// Process.start() drops its arguments before the child runs, and a queue drops what it has pickled.
// If the ring is reused before the receiver has opened it, the receiver can only see that the event
// is finished. That is enough for a receiver that waits, but not for one that was to record. So the
// sender keeps a reference to such an event, until somebody has recorded on it or 4,096 later ones
// have pushed it out.
#pragma once

#include <evring/evring.h>

#include <cstdint>

namespace evring::python {

// Each Event has one, which knows whether another process may have been given the event, by a
// pickle or by a fork. The GIL guards all of its state.
class KeepAlive {
 public:
  static void before_fork() noexcept { ++forks_; }
  static void after_fork_in_child() noexcept;
  static std::uint64_t forks() noexcept { return forks_; }

  // Gives up the kept event of that name, or with null all of them. Returns whether there was any.
  static bool give_up(const char* name) noexcept;

  void note_pickled() noexcept { is_pickled_ = true; }

  // Call when Python drops the event.
  void keep_for_receiver(evring_event* event) const noexcept {
    // An inherited event is its parent's to keep.
    if ((is_pickled_ || forks_at_creation_ != forks_) && forks_at_creation_ >= forks_at_start_)
        [[unlikely]] {
      keep(event);
    }
  }

 private:
  static void keep(evring_event* event) noexcept;

  static inline std::uint64_t forks_ = 0;           // By this process and its ancestors.
  static inline std::uint64_t forks_at_start_ = 0;  // When this process was forked.

  std::uint64_t forks_at_creation_ = forks_;
  bool is_pickled_ = false;
};

}  // namespace evring::python
