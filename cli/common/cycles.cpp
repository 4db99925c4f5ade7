#include "cli/common/cycles.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <set>

namespace evring::cli {
namespace {

// A process in the graph of waits.
struct Node {
  const v1::Client* client = nullptr;
  std::vector<Node*> waits_for;  // The likeliest first.
  std::vector<Node*> awaited_by;
  std::set<const Node*> surely_waits_for;
};

// Whether the waiter can do nothing until one known process does something. A stream's wait for a
// record that has been made is never that: the record was enqueued first, and may just be slow.
bool is_sure(const v1::Wait& wait) {
  return wait.role() != v1::Wait::HOLDER && wait.owed_by_size() == 1 && !wait.one_of_several() &&
         !(wait.kind() == v1::Wait::STREAM && wait.role() == v1::Wait::RECORDER);
}

void link(Node& waiter, Node& debtor, const v1::Wait& wait) {
  if (is_sure(wait)) {
    waiter.surely_waits_for.insert(&debtor);
  }
  if (std::ranges::find(waiter.waits_for, &debtor) == waiter.waits_for.end()) {
    waiter.waits_for.push_back(&debtor);
    debtor.awaited_by.push_back(&waiter);
  }
}

// `start` and all that it reaches along `edges`, depth first.
std::vector<Node*> reach(Node& start, std::vector<Node*> Node::* edges) {
  std::vector<Node*> order;
  std::set<Node*> seen;
  for (std::vector<Node*> stack{&start}; !stack.empty();) {
    Node* node = stack.back();
    stack.pop_back();
    if (seen.insert(node).second) {
      order.push_back(node);
      stack.insert(stack.end(), (node->*edges).rbegin(), (node->*edges).rend());
    }
  }
  return order;
}

std::vector<Node*> component_of(Node& start) {
  const std::vector<Node*> upstream = reach(start, &Node::awaited_by);
  const std::set<Node*> leads_back(upstream.begin(), upstream.end());
  std::vector<Node*> component = reach(start, &Node::waits_for);
  std::erase_if(component, [&](Node* node) { return !leads_back.contains(node); });
  return component;
}

v1::Explanation::Cycle cycle_of(const std::vector<Node*>& members) {
  v1::Explanation::Cycle cycle;
  for (std::size_t i = 0; i < members.size(); ++i) {
    const Node& member = *members[i];
    *cycle.add_clients() = *member.client;
    if (std::ranges::count(member.waits_for, members[(i + 1) % members.size()]) == 0) {
      cycle.set_tangled(true);
    }
    if (std::ranges::none_of(
            members, [&](const Node* other) { return member.surely_waits_for.contains(other); })) {
      cycle.set_guess(true);
    }
  }
  return cycle;
}

}  // namespace

std::vector<v1::Explanation::Cycle> find_cycles(const WaitList& waits) {
  std::map<std::string, Node> nodes;
  const auto node_of = [&](const v1::Client& client) -> Node& {
    Node& node = nodes[process_key(client)];
    node.client = &client;
    return node;
  };
  // Each wait names its likeliest debtor first, and those are linked before any other.
  for (const int depth : {1, std::numeric_limits<int>::max()}) {
    for (const v1::Wait& wait : waits) {
      for (int i = 0; i < std::min(depth, wait.owed_by_size()); ++i) {
        if (!wait.waiter().id().empty() &&
            process_key(wait.owed_by(i)) != process_key(wait.waiter())) {
          link(node_of(wait.waiter()), node_of(wait.owed_by(i)), wait);
        }
      }
    }
  }
  std::vector<v1::Explanation::Cycle> cycles;
  std::set<const Node*> placed;
  for (auto& [key, node] : nodes) {
    if (!placed.contains(&node)) {
      const std::vector<Node*> members = component_of(node);
      placed.insert(members.begin(), members.end());
      if (members.size() > 1) {
        cycles.push_back(cycle_of(members));
      }
    }
  }
  return cycles;
}

}  // namespace evring::cli
