#pragma once

#include <memory>
#include <optional>

#include "python/binding/fence.hpp"
#include "python/binding/streams.hpp"

namespace evring::python {

// The object behind evring.PooledEvent: an event that a pool has lent out for one record.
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
  // A queue pickles on a thread of its own, which may come to it after the sender has closed it.
  std::optional<evring_handle> handle_at_close_;
};

}  // namespace evring::python
