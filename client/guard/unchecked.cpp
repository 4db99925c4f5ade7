#include "client/guard/unchecked.hpp"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <future>

#include "base/thread.hpp"

namespace evring::client {
namespace {

// An assert takes a few milliseconds, but never runs if every hardware queue is waiting.
constexpr auto kTimeToFail = std::chrono::seconds(1);

void print_unchecked(const FailedWaits::Unchecked& unchecked, const char* consequence) noexcept {
  // Not through `stderr`, whose lock a blocked thread may hold.
  dprintf(STDERR_FILENO,
          "evring: a stream's wait has failed, and the program has not checked it: %s\n"
          "evring: %s. To carry on after a failure, keep the wait's fence and query it, or make "
          "the wait as checked. Read a channel with finished=True (EVRING_SLOT_FINISHED).\n",
          unchecked.error.c_str(), consequence);
}

// On a thread of its own, since any call to the driver can block behind the waiting stream.
bool try_to_fail(gpu::Context& context) noexcept try {
  const auto has_failed = std::make_shared<std::promise<bool>>();
  std::future<bool> answer = has_failed->get_future();
  base::start_background_thread("evring-assert",
                                [&context, has_failed] { has_failed->set_value(context.fail()); });
  return answer.wait_for(kTimeToFail) == std::future_status::ready && answer.get();
} catch (const std::exception&) {
  return false;
}

}  // namespace

void fail_context_or_exit(const FailedWaits::Unchecked& unchecked) noexcept {
  // First, since the program may exit as soon as it sees the context fail.
  print_unchecked(unchecked,
                  unchecked.has_passed
                      ? "The work behind it may have run, so its GPU context is being failed"
                      : "Its GPU work is being stopped");
  if (!try_to_fail(*unchecked.context)) {
    dprintf(STDERR_FILENO, "evring: the GPU context cannot be failed, so the process ends.\n");
    _exit(EXIT_FAILURE);
  }
}

void report_unchecked_at_exit(const FailedWaits::Unchecked& unchecked) noexcept {
  print_unchecked(unchecked, "The results of its GPU work cannot be trusted");
}

void exit_as_failure() noexcept {
  std::fflush(nullptr);
  _exit(EXIT_FAILURE);
}

}  // namespace evring::client
