#pragma once

#include <malloc.h>

#include <chrono>

#include "base/clock.hpp"

namespace evring::daemon {

// Gives freed heap back to the system. glibc keeps what each thread has freed, so a few large
// replies would stay in the daemon's size for good.
class HeapTrimmer {
 public:
  // DomainEnvironment this also stops glibc from raising it to twice the largest block that was
  // freed.
  HeapTrimmer() noexcept { mallopt(M_TRIM_THRESHOLD, 256 << 10); }

  void poll(base::Instant now) noexcept {
    if (now >= next_) {
      next_ = now + std::chrono::seconds(2);
      malloc_trim(0);
    }
  }

 private:
  base::Instant next_;
};

}  // namespace evring::daemon
