// Pools of events for one record each.
#pragma once

#include <evring/evring.h>

#include <cstddef>
#include <cstdint>
#include <evring/event.hpp>
#include <memory>

namespace evring {

struct PoolOptions {
  bool reuse = true;
  WaitPolicy wait_policy = WaitPolicy::kDefault;
  bool timed = false;
  bool local = false;
};

// Goes back to its pool when destroyed.
class PooledEvent {
 public:
  explicit PooledEvent(evring_pooled* owned) noexcept : pooled_(owned) {}

  Fence record(Stream stream) {
    detail::check(evring_pooled_record(pooled_.get(), stream.native()));
    return fence();
  }

  // Of its one record, made yet or not.
  [[nodiscard]] Fence fence() const noexcept { return Fence(evring_pooled_fence(pooled_.get())); }

  [[nodiscard]] Handle ipc_handle() const {
    Handle handle;
    detail::check(evring_event_export(evring_pooled_fence(pooled_.get()).event, &handle.native));
    return handle;
  }

  // Above 0 once recorded. Of two events of one pool, the one recorded first has the lower.
  [[nodiscard]] std::uint64_t order() const noexcept { return evring_pooled_order(pooled_.get()); }

 private:
  std::unique_ptr<evring_pooled, detail::Deleter<evring_pooled_release>> pooled_;
};

class EventPool {
 public:
  explicit EventPool(const PoolOptions& options = {}) {
    const evring_pool_options native{
        sizeof(evring_pool_options),
        (options.timed ? EVRING_EVENT_TIMED : 0) | (options.local ? EVRING_EVENT_LOCAL : 0),
        static_cast<evring_wait_policy>(options.wait_policy), options.reuse ? 0U : 1U};
    evring_pool* pool = nullptr;
    detail::check(evring_pool_create(&native, &pool));
    pool_.reset(pool);
  }

  // The process-wide pool.
  static EventPool instance() noexcept { return EventPool(evring_pool_instance()); }

  // Recording the result on a stream of the same context cannot fail for lack of events.
  [[nodiscard]] PooledEvent acquire(Stream stream) const {
    evring_pooled* pooled = nullptr;
    detail::check(evring_pool_acquire(pool_.get(), stream.native(), &pooled));
    return PooledEvent(pooled);
  }

  [[nodiscard]] PooledEvent record(Stream stream) const {
    evring_pooled* pooled = nullptr;
    detail::check(evring_pool_record(pool_.get(), stream.native(), &pooled));
    return PooledEvent(pooled);
  }

  // Of one device or kHostDevice; by default, of all.
  [[nodiscard]] std::size_t count_free(Device device = {}) const {
    std::size_t count = 0;
    detail::check(evring_pool_count_free(pool_.get(), device, &count));
    return count;
  }

 private:
  explicit EventPool(evring_pool* pool) noexcept : pool_(pool) {}

  std::unique_ptr<evring_pool, detail::Deleter<evring_pool_destroy>> pool_;
};

}  // namespace evring
