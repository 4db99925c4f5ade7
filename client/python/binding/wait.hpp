// The arguments that every kind of wait shares, and the streams that they mean.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "client/python/binding/fence.hpp"

namespace evring::python {

EVRING_ANNOTATED(StatusWord, "evring._types.StatusWord");

inline constexpr double kDefaultBreakAfter = EVRING_DEFAULT_BREAK_AFTER_NS / 1e9;

class Wait {
 public:
  explicit Wait(const StreamLike& where);
  Wait(const StreamLike& where, Seconds timeout, const Flag& ahead, Seconds break_after,
       const StatusWord& status);

  // Whether it only blocks the host, and so has nothing to do for a completed record.
  [[nodiscard]] bool is_only_for_host() const noexcept {
    return streams().size() == 1 && streams().front().is_host() && options_.status == nullptr;
  }

  // Calls `enqueue(stream, options)`, which waits for the fences, for each stream and without the
  // GIL. Returns the first status that is not EVRING_OK.
  evring_status run(const auto& enqueue) const {
    for (const Stream& stream : streams()) {
      const evring_status status =
          stream.block([&](evring_stream on) { return enqueue(on, &options_); });
      if (status != EVRING_OK) {
        return status;
      }
    }
    return EVRING_OK;
  }

 private:
  [[nodiscard]] std::span<const Stream> streams() const noexcept {
    return only_stream_ ? std::span(&*only_stream_, 1) : std::span(current_streams_);
  }

  std::optional<Stream> only_stream_;  // Spares the usual wait an allocation.
  std::vector<Stream> current_streams_;
  evring_wait_options options_ = EVRING_WAIT_OPTIONS_INIT;
};

}  // namespace evring::python
