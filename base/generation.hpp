// A process's generation tells it from the process that it was forked from. Whatever a child must
// not use, such as its parent's holds and locks, notes the generation in which it was made.
#pragma once

#include <cstdint>

namespace evring::base {

class Generation {
 public:
  // Never 0. It is a reference since the inline queries of evring.h read it through a pointer.
  static const std::uint32_t& current() noexcept { return current_; }

  // For the fork handler of the child.
  static void advance() noexcept { ++current_; }

 private:
  static inline constinit std::uint32_t current_ = 1;
};

}  // namespace evring::base
