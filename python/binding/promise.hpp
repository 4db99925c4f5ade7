#pragma once

#include "python/binding/arguments.hpp"
#include "python/binding/fence.hpp"

namespace evring::python {

// The object behind evring.Promise. While it is open, it is one of the exit obligations.
class Promise {
 public:
  explicit Promise(evring_promise* owned);
  Promise(const Promise&) = delete;
  Promise& operator=(const Promise&) = delete;
  ~Promise() { drop(); }

  [[nodiscard]] const Fence& fence() const noexcept { return fence_; }
  [[nodiscard]] bool is_open() const noexcept { return promise_ != nullptr; }

  void complete();
  void fail(const Text& reason);

 private:
  void require_open() const;
  evring_promise* take() noexcept;
  void drop() noexcept { evring_promise_drop(take()); }

  evring_promise* promise_;
  Fence fence_;
};

}  // namespace evring::python
