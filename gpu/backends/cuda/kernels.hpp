#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

#include "base/clock.hpp"
#include "gpu/backends/cuda/api.hpp"
#include "gpu/context.hpp"
#include "shm/stamp.hpp"

namespace evring::gpu {

// The back end's one-thread kernels in one context, none of which ever waits, and that
// context's view of its GPU's clock. The context must be current for every call.
class CudaKernels {
 public:
  // Blocks until the context is idle. `scratch` is a cell of the context.
  CudaKernels(const CudaApi& api, const Device& device, Location scratch);

  void stamp(CUstream stream, Location stamp, std::uint64_t position);
  void copy_verdict(CUstream stream, Verdict verdict, std::uint32_t* device_word) const;
  void fail_assertion(CUstream stream) const;

  // The GPU's clock and the host's drift apart, so the offset between them is measured again from
  // time to time. The thread that is about to stamp does that. A thread of the library could not,
  // because the program might be resetting the device at that very moment.
  [[nodiscard]] bool is_calibration_due() const noexcept;
  void recalibrate();

 private:
  struct Calibration {
    std::int64_t offset = 0;    // The host's time minus the GPU's.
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
  CUfunction copy_verdict_ = nullptr;
  CUfunction assert_ = nullptr;
  CUstream own_stream_ = nullptr;
  std::mutex calibrating_;
  std::uint64_t samples_ = 0;
  std::atomic<base::Instant> calibrated_at_;
  std::mutex mutex_;
  Calibration calibration_;
};

}  // namespace evring::gpu
