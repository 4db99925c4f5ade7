#include "client/runtime/process.hpp"

#include <pthread.h>

#include <cstdlib>
#include <memory>

#include "base/generation.hpp"
#include "base/interruption.hpp"
#include "client/wait/flush.hpp"

namespace evring::client {
namespace {

constexpr auto kExitFlushTime = std::chrono::seconds(5);

}  // namespace

// At load time: both calls take locks of glibc's, which a forked child could find held.
const bool Process::kHandlersInstalled =
    pthread_atfork(nullptr, nullptr, after_fork_in_child) == 0 && on_exit(at_exit, nullptr) == 0;

// The exit handler is registered again once a GPU's runtime has registered its own, since the later
// one runs first and ours needs the GPU.
Process::Process() : streams(sessions.all(), watcher, [] { on_exit(at_exit, nullptr); }) {}

Process& Process::make_current() {
  if (!kHandlersInstalled) {
    base::fail(base::Code::kUnavailable, "libevring could not register its fork and exit handlers");
  }
  std::unique_ptr<Process> made(new Process);
  Process* first = nullptr;
  return current_.compare_exchange_strong(first, made.get()) ? *made.release() : *first;
}

void Process::after_fork_in_child() noexcept {
  base::Generation::advance();
  if (Process* parent = current_.exchange(nullptr)) {
    abandoned_ = parent;
    parent->sessions.close_inherited_descriptors();
    parent->expected_producers.close_inherited_descriptors();
  }
}

void Process::at_exit(int status, void* /*argument*/) noexcept {
  base::Interruption::set_check(nullptr);  // Its runtime has gone by now.
  prepare_exit(status);
}

void Process::prepare_exit(int status) noexcept {
  // The pid tells a child made by a bare clone(), which runs no fork handler.
  Process* process = current_.load();
  if (process == nullptr || process->sessions.pid() != static_cast<std::uint32_t>(getpid())) {
    return;
  }
  try {
    if (!process->is_exiting_.exchange(true)) {
      static_cast<void>(flush(process->sessions.all(), base::Deadline::after(kExitFlushTime)));
      process->callbacks.stop();
      process->streams.stop();
    }
    process->streams.guard.check_at_exit(status);
    process->expected_producers.abandon();
  } catch (const std::exception&) {
    return;  // The daemon treats it as a death.
  }
  if (const auto hook = exit_hook_.load()) {
    hook(status);
  }
  process->sessions.note_exit(status);
}

}  // namespace evring::client
