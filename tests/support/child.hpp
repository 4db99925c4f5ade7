// A forked process that runs part of a test.
//
// libevring attaches once per process, and CUDA cannot be used in a child forked after cuInit.
// So the GoogleTest process touches neither, and leaves both to its children:
//
//   Child producer([](Channel& parent) {
//     evring::Event event;
//     parent.send(event.ipc_handle());
//     parent.await();
//   });
//   const auto handle = producer.receive<evring::Handle>();
//   producer.notify();
//   producer.join();
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <functional>

#include "tests/support/channel.hpp"
#include "tests/support/files.hpp"
#include "tests/support/process.hpp"

namespace evring::test {

// The child's failed assertions, skips and exceptions become the parent's, however it ends.
// It ends by _exit(0) when the body returns, and is killed if it outlives this object.
class Child : public Channel {
 public:
  using Body = std::function<void(Channel& parent)>;

  explicit Child(const Body& body) : Child(body, channel_ends()) {}
  explicit Child(const std::function<void()>& body) : Child([&](Channel&) { body(); }) {}
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  [[nodiscard]] pid_t pid() const { return process_.pid(); }
  [[nodiscard]] Process& process() { return process_; }

  void kill();
  void suspend() const { process_.suspend(); }
  void resume() const { process_.resume(); }

  // The exit status, or 128 plus the fatal signal.
  int wait(std::chrono::nanoseconds timeout = kHangGuard);

  // Fails the test unless the child exits with status 0.
  void join(std::chrono::nanoseconds timeout = kHangGuard);

 private:
  Child(const Body& body, std::array<int, 2> ends);
  void adopt_results();

  Transcript results_;
  std::size_t adopted_bytes_ = 0;
  Process process_;
};

// Runs a body in a child, to its end.
inline void in_child(const std::function<void()>& body,
                     std::chrono::nanoseconds timeout = kHangGuard) {
  Child(body).join(timeout);
}

// Ends a child as returning from main() would: exit handlers run, the body's destructors do not.
[[noreturn]] void exit_normally(int status = 0);

// Keeps a child, and all it holds, as it is until it is killed.
[[noreturn]] void sleep_until_killed();

}  // namespace evring::test
