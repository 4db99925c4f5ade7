#pragma once

#include <cstdint>
#include <functional>

#include "tests/support/board.hpp"
#include "tests/support/sim/queue.hpp"
#include "tests/support/stream.hpp"

namespace evring::test {

// The host's stand-in for a stream: a thread, whose records are promises.
class HostStream : public TestStream {
 public:
  explicit HostStream(Board& board) : payload_(board.payload) {}

  void hold(const Gate& gate) override;
  void fill(std::uint64_t value) override;
  void check(std::uint64_t value) override;

  // Blocks while the ring is full, where a bare promise would be refused.
  Fence record(Event& event, std::uint64_t expected = 0) override;
  Fence wait(const Event& event) override;
  void wait(const Fence& fence, Duration timeout = kPatience) override;
  void wait_ahead(const Fence& fence, Duration break_after = kHangGuard) override;

  [[nodiscard]] bool idle() const override { return queue_.idle(); }

 private:
  void enqueue(std::function<void()> work);
  void enqueue_wait(const Fence& fence, const WaitOptions& options);

  Payload& payload_;
  sim::Queue queue_;
};

}  // namespace evring::test
