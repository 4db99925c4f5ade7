// What asyncio and callbacks wait on: see evring/_watch.py.
#pragma once

#include <array>
#include <memory>
#include <span>
#include <vector>

#include "python/binding/errors.hpp"

namespace evring::python {

struct Poller {
  explicit Poller(bool is_blocking) {
    evring_poller* made = nullptr;
    check(is_blocking ? evring_poller_create_blocking(&made) : evring_poller_create(&made));
    native.reset(made);
  }

  [[nodiscard]] std::vector<std::uint64_t> take() const {
    std::vector<std::uint64_t> tags;
    std::array<evring_completion, 64> completions{};
    for (std::size_t count = completions.size(); count == completions.size();) {
      check(evring_poller_take(native.get(), completions.data(), completions.size(), &count));
      for (const evring_completion& completion : std::span(completions).first(count)) {
        tags.push_back(completion.tag);
      }
    }
    return tags;
  }

  std::unique_ptr<evring_poller, void (*)(evring_poller*)> native{nullptr, evring_poller_destroy};
};

}  // namespace evring::python
