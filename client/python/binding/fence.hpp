#pragma once

#include <cstdint>
#include <memory>

#include "client/python/binding/arguments.hpp"
#include "client/python/binding/not_a_torch_event.hpp"
#include "client/python/binding/opening.hpp"
#include "client/python/binding/streams.hpp"

namespace evring::python {

class Wait;

EVRING_ANNOTATED(Waitable, "Event | Fence | PooledEvent");
EVRING_ANNOTATED(Awaiter, "collections.abc.Generator[typing.Any, None, None]");

// An evring_fence with a reference to its event. Closing the event in another thread leaves it
// valid, so every call that lets go of the GIL works on one.
class Fence : NotATorchEvent {
 public:
  Fence(evring_event* event, std::uint64_t sequence) noexcept : native{event, sequence} {
    evring_event_retain(event);
  }
  explicit Fence(evring_fence borrowed) noexcept : Fence(borrowed.event, borrowed.sequence) {}
  explicit Fence(std::shared_ptr<const Unopened> why) noexcept
      : native{}, unopened(std::move(why)) {}
  Fence(const Fence& other) noexcept
      : NotATorchEvent(other), native(other.native), unopened(other.unopened) {
    evring_event_retain(native.event);
  }
  Fence(Fence&& other) noexcept
      : native(std::exchange(other.native, {})), unopened(std::move(other.unopened)) {}
  Fence& operator=(const Fence&) = delete;
  ~Fence() { evring_event_release(native.event); }

  // A fence, an event's latest record, or a pooled event's only one.
  static Fence of(nb::handle item);

  // Quicker than returning a Fence, whose class nanobind would look up each time.
  using Object = nb::typed<nb::object, Fence>;
  Object into_object() &&;

  // For calls that keep the GIL: they will not need the daemon. Raises if it is unopened.
  [[nodiscard]] evring_fence get() const;

  [[nodiscard]] bool query() const;
  void synchronize(Seconds timeout) const;
  void wait(const Wait& how) const;
  [[nodiscard]] double elapsed_time(const Waitable& end) const;
  [[nodiscard]] Awaiter awaiter() const;

  evring_fence native;
  std::shared_ptr<const Unopened> unopened;  // If so, `native` has no event.
};

}  // namespace evring::python
