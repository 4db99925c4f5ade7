// A simulated driver runs no device code. It looks a kernel's C++ twin up by name.
#pragma once

#include <string_view>

#include "tests/support/sim/context.hpp"
#include "tests/support/sim/memory.hpp"
#include "tests/support/sim/queue.hpp"

namespace evring::sim {

struct Kernel {
  std::string_view name;
  // Copies a launch's arguments into the operation that does the whole grid's work.
  Queue::Operation (*bind)(Context& context, const Memory& memory, void** arguments);
};

const Kernel& find_kernel(std::string_view name);

}  // namespace evring::sim
