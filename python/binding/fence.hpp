#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "python/binding/arguments.hpp"
#include "python/binding/not_a_torch_event.hpp"
#include "python/binding/opening.hpp"
#include "python/binding/streams.hpp"

namespace evring::python {

class Wait;

EVRING_ANNOTATED(Waitable, "Event | Fence | PooledEvent");
EVRING_ANNOTATED(Awaiter, "collections.abc.Generator[typing.Any, None, None]");

// An evring_fence with a reference to its event. Closing the event in another thread leaves it
// valid, so every call that lets go of the GIL works on one.
//
// The object that a stream wait went through holds the fence, in the sense of evring_fence_wait(),
// and drops it when destroyed. A copy holds nothing.
class Fence : NotATorchEvent {
 public:
  Fence(evring_event* event, std::uint64_t sequence) noexcept : native{event, sequence} {
    evring_event_retain(event);
  }
  explicit Fence(evring_fence borrowed) noexcept : Fence(borrowed.event, borrowed.sequence) {}
  explicit Fence(std::shared_ptr<const Unopened> why) noexcept
      : native{}, unopened(std::move(why)) {}
  Fence(const Fence& other) noexcept
      : NotATorchEvent(other),
        native(other.native),
        unopened(other.unopened),
        is_captured(other.is_captured) {
    evring_event_retain(native.event);
  }
  Fence(Fence&& other) noexcept
      : native(std::exchange(other.native, {})),
        unopened(std::move(other.unopened)),
        is_captured(other.is_captured),
        holds_(other.take_holds()) {}
  Fence& operator=(const Fence&) = delete;
  ~Fence() {
    for (std::uint32_t holds = take_holds(); holds != 0 && !is_known_complete(); --holds) {
      evring_fence_drop(native);
    }
    evring_event_release(native.event);
  }

  // A fence, an event's latest record, or a pooled event's only one.
  static Fence of(nb::handle item);

  // Quicker than returning a Fence, whose class nanobind would look up each time.
  using Object = nb::typed<nb::object, Fence>;
  Object into_object() &&;

  // A record that a graph captures gets sequence 0, which must not pass for completed.
  void name_record(std::uint64_t sequence) noexcept {
    native.sequence = sequence;
    is_captured = sequence == 0;
  }

  // For calls that keep the GIL: they will not need the daemon. Raises if it is unopened or
  // captured.
  [[nodiscard]] evring_fence get() const;

  // Unlike query(), it never tells the program of a failure.
  [[nodiscard]] bool is_known_complete() const noexcept {
    return evring_fence_is_known_complete(native);
  }
  [[nodiscard]] bool query() const;
  void synchronize(Seconds timeout) const;
  void wait(const Wait& how);
  // Call after each stream wait for this fence that has succeeded. It needs no GIL.
  void note_stream_wait() noexcept {
    if (!is_known_complete()) {
      holds_.fetch_add(1, std::memory_order_relaxed);
    }
  }
  [[nodiscard]] double elapsed_time(const Waitable& end) const;
  [[nodiscard]] Awaiter awaiter() const;

  evring_fence native;
  std::shared_ptr<const Unopened> unopened;  // If so, `native` has no event.
  bool is_captured = false;  // It stands for a record in a graph, and so for no one record.

 private:
  // Only for an object that no other thread can reach.
  std::uint32_t take_holds() noexcept {
    const std::uint32_t holds = holds_.load(std::memory_order_relaxed);
    holds_.store(0, std::memory_order_relaxed);
    return holds;
  }

  std::atomic<std::uint32_t> holds_ = 0;
};

}  // namespace evring::python
