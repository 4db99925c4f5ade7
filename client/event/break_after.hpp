// Which waits have a deadline at which their event breaks.
#pragma once

#include <optional>

#include "client/event/event.hpp"

namespace evring::client {

inline constexpr base::Nanos kDefaultBreakAfter(EVRING_DEFAULT_BREAK_AFTER_NS);

inline bool has_explicit_deadline(const WaitOptions& options) noexcept {
  return options.break_after.value_or(base::Nanos::max()) != base::Nanos::max();
}

inline bool may_have_deadline(const WaitOptions& options) noexcept {
  return options.ahead || has_explicit_deadline(options);
}

// Gives the daemon the wait's deadline, if it has one. `kind` is an shm::Waiter::kind.
std::optional<Deadlines::Posting> post_deadline(const Fence& fence, const WaitOptions& options,
                                                std::uint32_t kind, base::Instant since);

}  // namespace evring::client
