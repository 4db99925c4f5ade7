// CUDA contexts and streams for tests. They need a loaded driver, and so belong in a Child.
//
// Freeing anything blocks while a stream waits, so nothing here is freed before the process ends,
// unless a test asks for it.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <evring/evring.hpp>

#include "tests/support/board.hpp"
#include "tests/support/shared.hpp"
#include "tests/support/stream.hpp"

namespace evring::test::cuda {

struct Kernels {
  CUfunction fill = nullptr;
  CUfunction check = nullptr;
  CUfunction assert_nonzero = nullptr;
};

// Makes a context current for a scope.
class Current {
 public:
  explicit Current(CUcontext context);
  Current(const Current&) = delete;
  Current& operator=(const Current&) = delete;
  ~Current();
};

class Context {
 public:
  enum class Kind : std::uint8_t { kPrimary, kCreated };

  // Leaves the context current on this thread, with the board registered. Each kernel has run
  // once, as a first launch would block behind any waiting stream.
  explicit Context(const Shared<Board>& board, int ordinal = 0, Kind kind = Kind::kPrimary);

  // For created contexts.
  void destroy();

  // Loads the kernels anew, which blocks while any stream of the context waits.
  void load_kernels();

  [[nodiscard]] CUcontext native() const { return context_; }
  [[nodiscard]] const Kernels& kernels() const { return kernels_; }
  [[nodiscard]] CUdeviceptr payload() const;
  [[nodiscard]] CUdeviceptr address_of(const Gate& gate) const;

 private:
  const Board* board_;
  CUcontext context_ = nullptr;
  CUdeviceptr device_board_ = 0;
  Kernels kernels_;
};

// Calls to evring are made with whatever context the test has left current.
class Stream : public TestStream {
 public:
  // A new stream. Keep to a few a process: beyond 8 they share hardware queues, and their waits.
  explicit Stream(const Context& context);
  // One of the driver's own, such as the NULL stream.
  Stream(const Context& context, CUstream stream) : context_(context), stream_(stream) {}

  void hold(const Gate& gate) override;
  void fill(std::uint64_t value) override;
  void check(std::uint64_t value) override;
  // Faults the context with a device-side assert.
  void fail_assertion();

  Fence record(Event& event, std::uint64_t expected = 0) override {
    return event.record(stream_, expected);
  }
  Fence wait(const Event& event) override { return event.wait(stream_); }
  void wait(const Fence& fence, Duration timeout = kPatience) override {
    fence.wait(stream_, {.timeout = timeout});
  }
  void wait_ahead(const Fence& fence, Duration break_after = kHangGuard) override {
    fence.wait(stream_, {.ahead = true, .break_after = break_after});
  }

  // Throws once the context has faulted.
  [[nodiscard]] bool idle() const override;
  [[nodiscard]] CUstream native() const { return stream_; }
  [[nodiscard]] evring::Stream where() const override { return stream_; }
  [[nodiscard]] void* payload() const override {
    return reinterpret_cast<void*>(context_.payload());
  }

 private:
  const Context& context_;
  CUstream stream_ = nullptr;
};

}  // namespace evring::test::cuda
