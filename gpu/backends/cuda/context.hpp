#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>

#include "gpu/backends/cuda/api.hpp"
#include "gpu/backends/cuda/kernels.hpp"
#include "gpu/context.hpp"

namespace evring::gpu {

// One CUDA context. Records and waits are the driver's stream memory operations; timestamps and
// status words take the kernels of CudaKernels.
class CudaContext final : public Context, private Graphs {
 public:
  CudaContext(const CudaApi& api, const Device& device, CUcontext handle, std::uint64_t id) noexcept
      : Context(device), api_(api), handle_(handle), id_(id) {}

  [[nodiscard]] std::uint64_t id() const noexcept { return id_; }
  [[nodiscard]] CUcontext handle() const noexcept { return handle_; }

  // The entry for `id` in a cache of the ids of this context's streams. It cannot go stale, because
  // CUDA never repeats an id within a process.
  std::atomic<std::uint64_t>& recent_stream(std::uint64_t id) noexcept {
    return recent_streams_[id % recent_streams_.size()];
  }

  // Whether the driver's context is known to be there still. Its handle dangles once it is not.
  [[nodiscard]] bool exists() const noexcept;

  void enqueue(void* stream, std::span<const Operation> operations) override;
  void pin(void* memory, std::size_t size) override;
  void unpin(void* memory) noexcept override;
  void copy(void* stream, void* to, const void* from, std::size_t size, bool blocks) override;
  void prepare() override { kernels(); }
  void enqueue_stamp(void* stream, Location stamp, std::uint64_t position) override;
  void enqueue_verdict(void* stream, Verdict verdict, std::uint32_t* device_word) override;
  void enqueue_store(void* stream, std::uint32_t* device_word, std::uint32_t value) override;
  bool fail() noexcept override;
  Graphs* graphs() noexcept override { return this; }
  std::optional<std::string> find_fault() override;

 private:
  [[gnu::noinline]] void enqueue_in_batches(void* stream, std::span<const Operation> operations);
  void prepare_if_idle() override;
  std::uint64_t register_memory(void* memory, std::size_t size) override;
  std::uint64_t capture_id(void* stream) override;
  void capture_call(void* stream, std::shared_ptr<Replayed> call) override;
  void capture_copy(void* stream, Location from, std::uint32_t* device_word) override;

  [[nodiscard]] CUresult submit(CUstream stream, std::span<const Operation> operations) const;
  [[nodiscard]] CUresult submit_batch(CUstream stream, std::span<const Operation> operations) const;
  [[nodiscard]] CUresult check_registration() const noexcept;
  CudaKernels& kernels();

  const CudaApi& api_;
  CUcontext handle_;
  std::uint64_t id_;
  std::array<std::atomic<std::uint64_t>, 128> recent_streams_{};
  std::atomic<CUdeviceptr> registered_address_ = 0;
  std::mutex fault_mutex_;
  CUstream idle_stream_ = nullptr;  // Queried by find_fault().
  std::mutex kernels_mutex_;
  std::optional<CudaKernels> kernels_;
  std::atomic<bool> has_kernels_ = false;
};

}  // namespace evring::gpu
