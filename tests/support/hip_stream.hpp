// HIP streams for tests. They need a loaded runtime, and so belong in a Child. As with CUDA's,
// nothing is freed before the process ends.
#pragma once

#include <cstdint>
#include <evring/evring.hpp>
#include <functional>

#include "tests/support/board.hpp"
#include "tests/support/hip_runtime.hpp"
#include "tests/support/shared.hpp"
#include "tests/support/stream.hpp"

namespace evring::test::hip {

// A new stream of the current device. Keep to a few: by default they share 4 hardware queues.
hipStream_t create_stream();

// Callbacks do its work on the payload, so that no kernel has to be compiled.
class Stream : public TestStream {
 public:
  explicit Stream(const Shared<Board>& board, hipStream_t stream = create_stream());

  void hold(const Gate& gate) override;
  void fill(std::uint64_t value) override;
  void check(std::uint64_t value) override;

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

  // Throws once the device has faulted.
  [[nodiscard]] bool idle() const final;
  [[nodiscard]] hipStream_t native() const { return stream_; }
  [[nodiscard]] evring::Stream where() const override { return stream_; }
  [[nodiscard]] void* payload() const override { return device_board_ + offsetof(Board, payload); }

 private:
  void call(std::function<void()> work);

  Board& board_;
  std::byte* device_board_;
  hipStream_t stream_;
};

// A word of the device's own memory, for a wait's status.
class DeviceWord {
 public:
  DeviceWord();

  [[nodiscard]] std::uint32_t* get() const { return word_; }
  // Each waits for the stream.
  void write(const Stream& stream, std::uint32_t value) const;
  [[nodiscard]] std::uint32_t read(const Stream& stream) const;

 private:
  struct alignas(4096) Page {
    std::uint32_t word;
  };

  Shared<Page> copy_;
  void* registered_copy_;
  std::uint32_t* word_ = nullptr;
};

}  // namespace evring::test::hip
