#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "tests/support/sim/queue.hpp"

namespace evring::sim {

// A captured chain of operations, frozen with the values that they had then.
struct Graph {
  std::uint64_t capture_id = 0;
  std::vector<Queue::Operation> nodes{};
  // Kept for as long as the graph, a copy of it or a replay of either exists.
  std::vector<std::shared_ptr<void>> objects{};
};

// One replay takes one place in a queue.
inline Queue::Operation replay_of(std::shared_ptr<const Graph> graph) {
  return [graph = std::move(graph), next = std::size_t{0}]() mutable {
    while (next < graph->nodes.size() && graph->nodes[next]()) {
      ++next;
    }
    return next == graph->nodes.size();
  };
}

}  // namespace evring::sim
