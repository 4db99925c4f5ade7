#include "client/python/binding/wait.hpp"

#include "client/python/binding/errors.hpp"

namespace evring::python {
namespace {

constinit Helper streams_for_wait("evring._unnamed", "streams_for_wait");
constinit Helper status_address("evring._status", "address_of");

}  // namespace

Wait::Wait(const StreamLike& where) : only_stream_(Stream::find(where)) {
  if (!only_stream_) [[unlikely]] {
    for (const nb::handle stream : nb::list(streams_for_wait())) {
      current_streams_.push_back(nb::cast<Stream>(stream));
    }
  }
}

Wait::Wait(const StreamLike& where, Seconds timeout, const Flag& ahead, Seconds break_after,
           const StatusWord& status)
    : Wait(where) {
  options_.flags |= is_set(ahead) ? EVRING_WAIT_AHEAD : 0;
  options_.timeout_ns = nanoseconds_of(timeout);
  options_.break_after_ns = nanoseconds_of(break_after, "break_after");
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

}  // namespace evring::python
