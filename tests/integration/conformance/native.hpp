// What the calls that TestStream does not wrap need to know of a stream.
#pragma once

#include <cstdint>
#include <evring/evring.hpp>
#include <functional>

#include "tests/support/stream.hpp"

namespace evring::test {

// For the host's stand-in this is kHost, whose calls take effect at once and not in its order.
Stream native(const TestStream& stream);

// Of a stream from Conformance::new_stream().
Device device_of(const TestStream& stream);

// A word of a GPU's own memory. Make it before anything waits, as it loads the library's kernels.
class StatusWord {
 public:
  explicit StatusWord(const TestStream& stream);

  [[nodiscard]] std::uint32_t* get() const { return word_; }
  // As the stream sees it behind all its work.
  [[nodiscard]] std::uint32_t read() const { return read_(); }

 private:
  std::uint32_t* word_ = nullptr;
  std::function<std::uint32_t()> read_;
};

}  // namespace evring::test
