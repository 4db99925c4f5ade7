#include "python/binding/wait.hpp"

#include <algorithm>
#include <array>

#include "python/binding/errors.hpp"

namespace evring::python {
namespace {

constinit PythonFunction streams_for_wait("evring._unnamed", "streams_for_wait");
constinit PythonFunction status_address("evring._status", "address_of");

std::int64_t break_after_of(const BreakAfter& given) {
  if (given.is(nb::ellipsis())) {
    return EVRING_DEFAULT_BREAK_AFTER_NS;
  }
  Seconds seconds;
  if (!run_python([&] { return nb::try_cast(given, seconds); })) {
    raise_wrong_type("seconds or None as break_after", given);
  }
  const std::int64_t ns = nanoseconds_of(seconds, "break_after");
  return ns == EVRING_DEFAULT_BREAK_AFTER_NS ? ns + 1 : ns;  // That value means the default rule.
}

}  // namespace

Wait::Wait(const StreamLike& where, const Flag& checked)
    : only_stream_(Stream::find(where)), guards_host_(where.is_none()) {
  options_.flags = is_set(checked) ? EVRING_WAIT_CHECKED : 0;
  if (!only_stream_) [[unlikely]] {
    for (const nb::handle stream : nb::list(streams_for_wait())) {
      current_streams_.push_back(nb::cast<Stream>(stream));
    }
  }
}

Wait::Wait(const StreamLike& where, Seconds timeout, const Flag& ahead,
           const BreakAfter& break_after, const StatusWord& status, const Flag& checked)
    : Wait(where, checked) {
  if (is_set(ahead)) {
    options_.flags |= EVRING_WAIT_AHEAD;
    guards_host_ = false;
  }
  options_.timeout_ns = nanoseconds_of(timeout);
  if (options_.timeout_ns != EVRING_FOREVER) {
    timed_since_ = Clock::now();
  }
  options_.break_after_ns = break_after_of(break_after);
  if (status.is_none()) {
    return;
  }
  if (streams().size() > 1) {
    raise_invalid(
        "a status word is written by one stream, but several GPU libraries are in use and do not "
        "share their current stream; pass the stream whose kernels read the word");
  }
  options_.status = reinterpret_cast<std::uint32_t*>(
      nb::cast<std::uintptr_t>(status_address(status, streams().front().is_host())));
}

void Wait::run(Fence& fence) const {
  const evring_fence native = fence.get();
  if (is_only_for_host() && fence.query()) {
    return;
  }
  check(run(std::array{&fence},
            [&](evring_stream on, const evring_wait_options* options) {
              return evring_fence_wait(native, on, options);
            }),
        native.event);
}

evring_status Wait::await_promises(Fences fences) const {
  if (!guards_host_) {
    return EVRING_OK;
  }
  std::vector<evring_fence> promised;
  for (const Fence* fence : fences) {
    if (!fence->is_known_complete() && evring_fence_guards_host(fence->native)) {
      promised.push_back(fence->native);
    }
  }
  if (promised.empty()) [[likely]] {
    return EVRING_OK;
  }
  evring_wait_options options = options_with_time_left();
  options.status = nullptr;
  return evring_stream_wait_all(promised.data(), promised.size(), evring_host_stream(), &options);
}

evring_wait_options Wait::options_with_time_left() const noexcept {
  evring_wait_options options = options_;
  if (timed_since_) {
    const std::chrono::nanoseconds spent = Clock::now() - *timed_since_;
    options.timeout_ns = std::max<std::int64_t>(options.timeout_ns - spent.count(), 0);
  }
  return options;
}

}  // namespace evring::python
