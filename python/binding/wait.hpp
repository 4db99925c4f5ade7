// What the waits of Event, Fence, PooledEvent and stream_wait_all() share: their arguments, and the
// streams that those stand for.
#pragma once

#include <chrono>
#include <optional>
#include <span>
#include <vector>

#include "python/binding/fence.hpp"
#include "python/binding/streams.hpp"

namespace evring::python {

EVRING_ANNOTATED(StatusWord, "evring._types.StatusWord");
// Seconds, None for never, or `...` for the default deadline, which follows a rule of its own.
EVRING_ANNOTATED(BreakAfter, "float");

// One call's wait, with its arguments checked. One that names no stream may be for several.
class Wait {
 public:
  using Fences = std::span<Fence* const>;

  Wait(const StreamLike& where, const Flag& checked);
  Wait(const StreamLike& where, Seconds timeout, const Flag& ahead, const BreakAfter& break_after,
       const StatusWord& status, const Flag& checked);

  // Whether it only blocks the host, and so has nothing to do for a completed record.
  [[nodiscard]] bool is_only_for_host() const noexcept {
    return streams().size() == 1 && streams().front().is_host() && options_.status == nullptr;
  }

  [[nodiscard]] bool is_checked() const noexcept {
    return (options_.flags & EVRING_WAIT_CHECKED) != 0;
  }

  // Calls `enqueue(stream, options)`, which waits for the fences, for each stream and without the
  // GIL. Returns the first status that is not EVRING_OK.
  evring_status run(Fences fences, const auto& enqueue) const {
    for (const Stream& stream : streams()) {
      const evring_status status = stream.call_without_gil([&](evring_stream on) {
        return stream.is_host() ? enqueue(on, &options_) : run_on_gpu(on, fences, enqueue);
      });
      if (status != EVRING_OK) {
        return status;
      }
    }
    return EVRING_OK;
  }

  // The same for one fence. Raises if that fails.
  void run(Fence& fence) const;

 private:
  using Clock = std::chrono::steady_clock;

  [[nodiscard]] std::span<const Stream> streams() const noexcept {
    return only_stream_ ? std::span(&*only_stream_, 1) : std::span(current_streams_);
  }

  evring_status run_on_gpu(evring_stream stream, Fences fences, const auto& enqueue) const {
    // With a timeout the host waits first, so that timing out leaves no wait on the stream. Not
    // with a status word, which only the enqueued wait would write.
    if (timed_since_ && options_.status == nullptr) [[unlikely]] {
      if (const evring_status status = await_promises(fences); status != EVRING_OK) {
        return status;
      }
    }
    const evring_wait_options options = options_with_time_left();
    if (const evring_status status = enqueue(stream, &options); status != EVRING_OK) {
      return status;
    }
    for (Fence* fence : fences) {
      fence->note_stream_wait();
    }
    return await_promises(fences);  // A record that had not been made may now be a promise.
  }

  // Blocks the host for those of the records that are other processes' promises. Such a promise
  // guards host memory, which the caller may read as soon as a wait that
  // names no stream has returned.
  [[nodiscard]] evring_status await_promises(Fences fences) const;
  [[nodiscard]] evring_wait_options options_with_time_left() const noexcept;

  std::optional<Stream> only_stream_;  // Spares the usual wait an allocation.
  std::vector<Stream> current_streams_;
  evring_wait_options options_ = EVRING_WAIT_OPTIONS_INIT;
  std::optional<Clock::time_point> timed_since_;  // Only with a timeout.
  bool guards_host_;                              // Whether await_promises() applies.
};

}  // namespace evring::python
