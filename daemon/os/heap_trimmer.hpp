#pragma once

#include <malloc.h>

#include <algorithm>
#include <chrono>

#include "base/clock.hpp"

namespace evring::daemon {

// Gives freed heap back to the system. glibc keeps what each thread has freed, so a few large
// replies would stay in the daemon's size for good.
class HeapTrimmer {
 public:
  // Setting the threshold also stops glibc from raising it to twice the largest freed block.
  HeapTrimmer() noexcept { mallopt(M_TRIM_THRESHOLD, 256 << 10); }

  void note_work(base::Instant now) noexcept {
    next_ = std::min(next_, now + std::chrono::seconds(2));
  }

  // Returns when to call again.
  base::Instant poll(base::Instant now) noexcept {
    if (now >= next_) {
      next_ = base::kNever;
      malloc_trim(0);
    }
    return next_;
  }

 private:
  base::Instant next_;
};

}  // namespace evring::daemon
