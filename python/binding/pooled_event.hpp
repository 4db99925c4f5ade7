#pragma once

#include <memory>
#include <optional>

#include "python/binding/fence.hpp"

namespace evring::python {

class PooledEvent : NotATorchEvent {
 public:
  using Shared = std::shared_ptr<evring_pooled>;

  explicit PooledEvent(Shared pooled) noexcept : pooled_(std::move(pooled)) {}

  // A copy, since another thread may close this one.
  [[nodiscard]] Shared get() const;
  [[nodiscard]] bool is_closed() const noexcept { return !pooled_; }
  [[nodiscard]] Fence fence() const { return Fence(evring_pooled_fence(get().get())); }
  [[nodiscard]] nb::bytes ipc_handle() const;
  [[nodiscard]] nb::bytes handle_for_pickle() const;

  [[nodiscard]] Fence record(const StreamLike& where, const Arrays& after) const;
  [[nodiscard]] Fence wait(const StreamLike& where, const Flag& checked) const;
  void close() noexcept;

 private:
  Shared pooled_;
  // A queue pickles on another thread, so perhaps after the sender's close.
  std::optional<evring_handle> handle_at_close_;
};

}  // namespace evring::python
