#include "client/gpu/cuda/kernels.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <limits>

#include "base/futex.hpp"

namespace evring::client::gpu {
namespace {

using namespace std::chrono_literals;

// The clocks are taken to drift apart by 2^-14 at most, 61 µs a second. An H100 drifts by 13.
constexpr int kDriftShift = 14;

static_assert(offsetof(shm::Ring, lost_base) == 40 && offsetof(shm::Ring, floor) == 48 &&
              offsetof(shm::Ring, not_done) == 512 && shm::kSlots == 32);

// PTX, which the driver compiles for whichever GPU it has, so that building needs no nvcc.
constexpr const char* kModule = R"(
.version 6.0
.target sm_50
.address_size 64

// Writes a shm::Stamp as shm::stamp_now() does. Its error grows with the calibration's age.
.visible .entry evring_stamp(.param .u64 stamp, .param .u64 position, .param .s64 offset,
                             .param .s64 calibrated_at, .param .u32 clock, .param .u32 error) {
  .reg .u64 %stamp, %position, %error, %zero;
  .reg .s64 %now, %offset, %age;
  .reg .u32 %word;
  mov.u64 %now, %globaltimer;
  ld.param.u64 %stamp, [stamp];
  mov.u64 %zero, 0;
  st.volatile.global.u64 [%stamp], %zero;
  membar.sys;
  st.volatile.global.s64 [%stamp+8], %now;
  ld.param.s64 %offset, [offset];
  st.volatile.global.s64 [%stamp+16], %offset;
  ld.param.u32 %word, [clock];
  st.volatile.global.u32 [%stamp+24], %word;
  ld.param.s64 %age, [calibrated_at];
  sub.s64 %age, %now, %age;
  abs.s64 %age, %age;
  shr.s64 %age, %age, 14;
  ld.param.u32 %word, [error];
  cvt.u64.u32 %error, %word;
  add.u64 %error, %error, %age;
  cvt.sat.u32.u64 %word, %error;
  st.volatile.global.u32 [%stamp+28], %word;
  membar.sys;
  ld.param.u64 %position, [position];
  st.volatile.global.u64 [%stamp], %position;
  ret;
}

// Sets *status to 1 if shm::has_failed_unheld() would be true. Does nothing if status is null.
.visible .entry evring_check(.param .u64 ring, .param .u64 base, .param .u64 position,
                             .param .u64 status) {
  .reg .u64 %ring, %address, %done, %floor, %lost, %base, %position;
  .reg .u32 %one;
  .reg .pred %failed, %idle;
  ld.param.u64 %address, [status];
  setp.eq.u64 %idle, %address, 0;
  @%idle ret;
  ld.param.u64 %ring, [ring];
  ld.param.u64 %base, [base];
  ld.param.u64 %position, [position];
  and.b64 %address, %position, 31;
  mad.lo.u64 %address, %address, 8, %ring;
  ld.volatile.global.u64 %done, [%address+512];
  not.b64 %done, %done;
  membar.sys;
  ld.volatile.global.u64 %floor, [%ring+48];
  membar.sys;
  ld.volatile.global.u64 %lost, [%ring+40];
  setp.ge.u64 %failed, %floor, %position;
  setp.ge.and.u64 %failed, %lost, %base, %failed;
  setp.lt.or.u64 %failed, %done, %position, %failed;
  ld.param.u64 %address, [status];
  mov.u32 %one, 1;
  @%failed st.global.u32 [%address], %one;
  ret;
}
)";

void launch(const CudaApi& api, CUfunction kernel, CUstream stream, auto... arguments) {
  std::array<void*, sizeof...(arguments)> pointers = {&arguments...};
  api.check(api.launch(kernel, 1, 1, 1, 1, 1, 1, 0, stream, pointers.data(), nullptr),
            "cuLaunchKernel");
}

std::int64_t host_ns() noexcept { return base::to_ns(base::Clock::now()); }

}  // namespace

CudaKernels::CudaKernels(const CudaApi& api, const Device& device, Location scratch)
    : api_(api), clock_(shm::clock_of(device.id)), scratch_(scratch) {
  CUmodule module = nullptr;
  api.check(api.load_module(&module, kModule), "cuModuleLoadData");
  api.check(api.module_function(&stamp_, module, "evring_stamp"), "cuModuleGetFunction");
  api.check(api.module_function(&check_, module, "evring_check"), "cuModuleGetFunction");
  api.check(api.create_stream(&own_stream_, CU_STREAM_NON_BLOCKING), "cuStreamCreate");
  check(own_stream_, {}, nullptr);  // A kernel's first launch can block too.
  calibrate(100ms);
}

void CudaKernels::stamp(CUstream stream, Location stamp, std::uint64_t position) {
  has_stamped_.store(true, std::memory_order_relaxed);
  std::unique_lock lock(mutex_);
  const Calibration calibration = calibration_;
  lock.unlock();
  launch_stamp(stream, stamp, position, calibration);
}

void CudaKernels::launch_stamp(CUstream stream, Location stamp, std::uint64_t position,
                               Calibration with) const {
  launch(api_, stamp_, stream, stamp.device, position, with.offset, with.gpu_time, clock_,
         with.error_ns);
}

void CudaKernels::check(CUstream stream, const Awaited& record, std::uint32_t* device_word) const {
  launch(api_, check_, stream, record.ring.device, record.base, record.position, device_word);
}

void CudaKernels::calibrate_if_due() {
  // Not behind an earlier sample: the stream may share a hardware queue with one that waits.
  if (has_stamped_.load() && base::Clock::now() - calibrated_at_ >= 500ms &&
      scratch_.as<shm::Stamp>().position.load() == samples_) {
    calibrate(2ms);
  }
}

// The GPU reads its clock after the launch and before the host sees the stamp. So each sample
// bounds the offset from both sides, and the error is half the narrowest gap.
void CudaKernels::calibrate(base::Nanos patience) {
  calibrated_at_ = base::Clock::now();
  const base::Deadline deadline = base::Deadline::after(patience);
  std::int64_t least = std::numeric_limits<std::int64_t>::min();
  std::int64_t most = std::numeric_limits<std::int64_t>::max();
  std::optional<std::int64_t> gpu_time;
  for (int sample = 0; sample < 8 && !deadline.passed(); ++sample) {
    const std::int64_t before = host_ns();
    launch_stamp(own_stream_, scratch_, ++samples_, {});
    std::optional<shm::Reading> reading;
    while (!(reading = shm::read_stamp(scratch_.as<shm::Stamp>(), samples_)) &&
           !deadline.passed()) {
      base::cpu_relax();
    }
    if (reading) {
      most = std::min(most, host_ns() - reading->time);
      least = std::max(least, before - reading->time);
      gpu_time = reading->time;
    }
  }
  if (!gpu_time) {
    return;
  }
  // Before Hopper the GPU's clock steps by a microsecond.
  const std::int64_t drift = (base::Clock::now() - calibrated_at_).count() >> kDriftShift;
  const std::int64_t error = std::abs(most - least) / 2 + drift + 1000;
  const std::scoped_lock lock(mutex_);
  if (error <
      calibration_.error_ns + (std::abs(*gpu_time - calibration_.gpu_time) >> kDriftShift)) {
    calibration_ = {least + (most - least) / 2, *gpu_time,
                    static_cast<std::uint32_t>(std::min<std::int64_t>(error, shm::kUnknownError))};
  }
}

}  // namespace evring::client::gpu
