// Two buffers that a producer and a consumer process share. evring only orders their use.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <evring/evring.hpp>
#include <memory>
#include <string>

inline constexpr std::size_t kBuffers = 2;
using Buffer = std::array<std::uint32_t, 4096>;

enum class Role : std::uint8_t { kProducer, kConsumer };

// What the two processes have in common, in memory mapped before the fork.
struct Storage {
  std::array<Buffer, kBuffers> host_buffers;
  std::array<char, 64> gpu_buffers_handle;
};

// One process's access to the buffers. fill() and copy_out() run in order on stream().
class Buffers {
 public:
  virtual ~Buffers() = default;

  [[nodiscard]] virtual std::string location() const = 0;
  [[nodiscard]] virtual evring::Stream stream() const = 0;

  virtual void fill(std::size_t index, std::uint32_t value) = 0;

  // Returns where the copy will be once the stream has got this far.
  virtual const Buffer& copy_out(std::size_t index) = 0;
};

// The producer makes the buffers, so it has to come first.
std::unique_ptr<Buffers> cuda_buffers(Storage& storage, Role role);

// On the host a stream is the calling thread.
class HostBuffers : public Buffers {
 public:
  explicit HostBuffers(Storage& storage) : buffers_(storage.host_buffers) {}

  [[nodiscard]] std::string location() const override { return "the host"; }
  [[nodiscard]] evring::Stream stream() const override { return evring::kHost; }
  void fill(std::size_t index, std::uint32_t value) override { buffers_[index].fill(value); }
  const Buffer& copy_out(std::size_t index) override { return copy_ = buffers_[index]; }

 private:
  std::array<Buffer, kBuffers>& buffers_;
  Buffer copy_{};
};
