#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "python/binding/arguments.hpp"
#include "python/binding/import.hpp"
#include "python/binding/not_a_torch_event.hpp"

namespace evring::python {

EVRING_ANNOTATED(Awaiter, "collections.abc.Generator[typing.Any, None, None]");

inline nb::handle fence_type;  // evring.Fence itself. Set by bind_fence().

// The object behind evring.Fence: one record, with a reference that keeps its event valid even if
// another thread closes the Event.
//
// After a stream wait, evring_fence_wait() takes the program to "hold" the fence, meaning that it
// will check for a failure itself. That hold belongs to the very object that the wait was made
// through, and ends when that object is destroyed. A copy holds nothing.
class Fence : NotATorchEvent {
 public:
  Fence(evring_event* event, std::uint64_t sequence) noexcept : native{event, sequence} {
    evring_event_retain(event);
  }
  explicit Fence(evring_fence borrowed) noexcept : Fence(borrowed.event, borrowed.sequence) {}
  explicit Fence(std::shared_ptr<const FailedImport> why) noexcept
      : native{}, failed_import(std::move(why)) {}
  Fence(const Fence& other) noexcept
      : NotATorchEvent(other),
        native(other.native),
        failed_import(other.failed_import),
        is_captured(other.is_captured) {
    evring_event_retain(native.event);
  }
  Fence(Fence&& other) noexcept
      : native(std::exchange(other.native, {})),
        failed_import(std::move(other.failed_import)),
        is_captured(other.is_captured),
        holds_(other.take_holds()) {}
  Fence& operator=(const Fence&) = delete;
  ~Fence() {
    for (std::uint32_t holds = take_holds(); holds != 0 && !is_known_complete(); --holds) {
      evring_fence_drop(native);
    }
    evring_event_release(native.event);
  }

  // Quicker than returning a Fence, whose class nanobind would look up each time.
  using Object = nb::typed<nb::object, Fence>;
  Object into_object() &&;

  // A record that a graph captures gets sequence 0, which must not pass for completed.
  void set_recorded_sequence(std::uint64_t sequence) noexcept {
    native.sequence = sequence;
    is_captured = sequence == 0;
  }

  // Reopens an inherited event first, so that the caller's next call cannot wait for the daemon
  // with the GIL held. Raises if the import had failed or the record was captured.
  [[nodiscard]] evring_fence get() const;

  // Unlike query(), it never tells the program of a failure.
  [[nodiscard]] bool is_known_complete() const noexcept {
    return evring_fence_is_known_complete(native);
  }
  [[nodiscard]] bool query() const;
  void synchronize(Seconds timeout) const;
  // Call after each stream wait for this fence that has succeeded. It needs no GIL.
  void note_stream_wait() noexcept {
    if (!is_known_complete()) {
      holds_.fetch_add(1, std::memory_order_relaxed);
    }
  }
  [[nodiscard]] double elapsed_time(const Fence& last) const;

  evring_fence native;
  std::shared_ptr<const FailedImport> failed_import;  // If set, `native` has no event.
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

// What __await__ returns for an evring.Fence.
Awaiter awaiter_of(nb::handle fence);

}  // namespace evring::python
