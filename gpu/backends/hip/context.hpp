#pragma once

#include <cstdint>
#include <memory>

#include "gpu/backends/hip/api.hpp"
#include "gpu/backends/hip/native_operations.hpp"
#include "gpu/context.hpp"

namespace evring::gpu {

// A whole device, since HIP has no contexts. Stream callbacks do the work of kernels, which would
// have to be compiled for each GPU, and of whichever stream operations do not work natively.
class HipContext final : public Context {
 public:
  HipContext(const HipApi& api, const Device& device);

  void enqueue(void* pointer, std::span<const Operation> operations) override;
  void pin(void* memory, std::size_t size) override;
  void unpin(void* memory) noexcept override;
  void copy(void* stream, void* to, const void* from, std::size_t size, bool blocks) override;
  void prepare() override {}
  void enqueue_stamp(void* stream, Location stamp, std::uint64_t position) override;
  void enqueue_verdict(void* pointer, Verdict verdict, std::uint32_t* device_word) override;
  void enqueue_store(void* stream, std::uint32_t* device_word, std::uint32_t value) override;
  std::optional<std::string> find_fault() override;

 private:
  std::uint64_t register_memory(void* memory, std::size_t size) override;
  void enqueue_by_callback(hipStream_t stream, std::span<const Operation> operations);
  std::shared_ptr<const Location> share_cell();  // Returned when its last owner goes.

  const HipApi& api_;
  const Location cell_;
  const NativeOperations native_;
};

}  // namespace evring::gpu
