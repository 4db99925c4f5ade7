#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

#include "base/clock.hpp"
#include "client/gpu/cuda/api.hpp"
#include "shm/stamp.hpp"

namespace evring::client::gpu {

// The back end's two one-thread kernels in one context, neither of which ever waits, and that
// context's view of its GPU's clock. The context must be current for every call.
class CudaKernels {
 public:
  // Blocks while any stream of the context waits. `scratch` is a cell of the context.
  CudaKernels(const CudaApi& api, const Device& device, Location scratch);

  void stamp(CUstream stream, Location stamp, std::uint64_t position);
  void check(CUstream stream, const Awaited& record, std::uint32_t* device_word) const;

  // The clocks drift apart, so once there are stamps this is repeated. For one thread at a time.
  void calibrate_if_due();

 private:
  struct Calibration {
    std::int64_t offset = 0;
    std::int64_t gpu_time = 0;  // When it was taken.
    std::uint32_t error_ns = shm::kUnknownError;
  };

  void launch_stamp(CUstream stream, Location stamp, std::uint64_t position,
                    Calibration with) const;
  void calibrate(base::Nanos patience);

  const CudaApi& api_;
  const std::uint32_t clock_;
  const Location scratch_;
  CUfunction stamp_ = nullptr;
  CUfunction check_ = nullptr;
  CUstream own_stream_ = nullptr;
  std::uint64_t samples_ = 0;
  base::Instant calibrated_at_;
  std::atomic<bool> has_stamped_ = false;
  std::mutex mutex_;
  Calibration calibration_;
};

}  // namespace evring::client::gpu
