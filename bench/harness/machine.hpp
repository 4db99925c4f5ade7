// What the figures were measured on.
#pragma once

#include <string>
#include <vector>

namespace evring::bench {

struct Machine {
  std::string cpu;
  std::string kernel;
  bool has_gpu = false;
  std::string gpu;  // Which it is, or why there is none.
};

Machine inspect_machine();

// The CPUs that this thread may run on.
std::vector<int> usable_cpus();

}  // namespace evring::bench
