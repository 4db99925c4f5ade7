#pragma once

#include <chrono>
#include <cstdint>
#include <evring/evring.hpp>
#include <stdexcept>

#include "tests/support/board.hpp"
#include "tests/support/wait.hpp"

namespace evring::test {

// The hang guard inside a child. Shorter than its parent's, so that the child can say what hung.
inline constexpr std::chrono::seconds kPatience = kHangGuard / 3;

// An in-order, asynchronous queue of work on a Board, whichever back end runs it.
class TestStream {
 public:
  TestStream() = default;
  TestStream(const TestStream&) = delete;
  TestStream& operator=(const TestStream&) = delete;
  virtual ~TestStream() = default;

  // Later work waits until the gate is open.
  virtual void hold(const Gate& gate) = 0;
  // Payload::fill() and Payload::check(), in stream order.
  virtual void fill(std::uint64_t value) = 0;
  virtual void check(std::uint64_t value) = 0;

  virtual Fence record(Event& event, std::uint64_t expected = 0) = 0;
  virtual Fence wait(const Event& event) = 0;
  // A GPU back end first blocks the host until the record has been made.
  virtual void wait(const Fence& fence, Duration timeout = kPatience) = 0;
  virtual void wait_ahead(const Fence& fence, Duration break_after = kHangGuard) = 0;

  // For calls that take a stream. That of the host back end is the calling thread.
  [[nodiscard]] virtual evring::Stream where() const { return kHost; }
  // The payload as a GPU addresses it, so that a copy of it runs in the stream's order.
  [[nodiscard]] virtual void* payload() const { return nullptr; }

  [[nodiscard]] virtual bool idle() const = 0;

  void synchronize() const {
    if (!eventually([this] { return idle(); }, kPatience)) {
      throw std::runtime_error("the stream hangs");
    }
  }
};

}  // namespace evring::test
