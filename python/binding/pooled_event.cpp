#include "python/binding/pooled_event.hpp"

#include "python/binding/errors.hpp"
#include "python/binding/event.hpp"
#include "python/binding/wait.hpp"

namespace evring::python {

PooledEvent::Shared PooledEvent::get() const {
  if (!pooled_) {
    raise_invalid("the event has gone back to its pool");
  }
  return pooled_;
}

nb::bytes PooledEvent::ipc_handle() const { return export_event(fence().native.event); }

nb::bytes PooledEvent::handle_for_pickle() const {
  return handle_at_close_ ? bytes_of(*handle_at_close_) : ipc_handle();
}

Fence PooledEvent::record(const StreamLike& where, const Arrays& after) const {
  const Stream stream = Stream::for_record(where, after);
  const Shared pooled = get();
  Fence made = fence();
  check(stream.call_without_gil(
            [&](evring_stream on) { return evring_pooled_record(pooled.get(), on); }),
        made.native.event);
  return made;
}

Fence PooledEvent::wait(const StreamLike& where, const Flag& checked) const {
  Fence awaited = fence();
  Wait(where, checked).run(awaited);
  return awaited;
}

void PooledEvent::close() noexcept {
  if (pooled_) {
    handle_at_close_ = try_export(evring_pooled_fence(pooled_.get()).event);
  }
  pooled_.reset();
}

}  // namespace evring::python
