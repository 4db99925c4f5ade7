#pragma once

#include <atomic>
#include <memory>
#include <utility>

namespace evring::base {

// A list that only grows, so that readers need no lock. Writers must exclude each other.
template <class T>
class AppendList {
 public:
  // Made apart from the list, so that it can be dropped again if setting it up fails.
  struct Node {
    template <class... Args>
    explicit Node(Args&&... args) : value(std::forward<Args>(args)...) {}

    T value;
    Node* next = nullptr;
  };

  AppendList() = default;
  AppendList(const AppendList&) = delete;
  AppendList& operator=(const AppendList&) = delete;
  ~AppendList() {
    for (Node* node = head_.load(); node != nullptr;) {
      delete std::exchange(node, node->next);
    }
  }

  T& add(std::unique_ptr<Node> node) noexcept {
    node->next = head_.load();
    head_.store(node.get());
    return node.release()->value;
  }

  template <class... Args>
  T& emplace(Args&&... args) {
    return add(std::make_unique<Node>(std::forward<Args>(args)...));
  }

  // The newest match.
  T* find(const auto& matches) const {
    for (Node* node = head_.load(); node != nullptr; node = node->next) {
      if (matches(node->value)) {
        return &node->value;
      }
    }
    return nullptr;
  }

  void for_each(const auto& visit) const {
    for (Node* node = head_.load(); node != nullptr; node = node->next) {
      visit(node->value);
    }
  }

 private:
  std::atomic<Node*> head_ = nullptr;
};

}  // namespace evring::base
