#include "gpu/backends/cuda/kernels.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <limits>

#include "base/futex.hpp"

namespace evring::gpu {
namespace {

using namespace std::chrono_literals;

// The clocks are taken to drift apart by 2^-14 at most, 61 µs a second. An H100 drifts by 13.
constexpr int kDriftShift = 14;

constexpr auto kCalibrationPeriod = 500ms;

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

// Sets *status to Verdict::is_failure(). Does nothing if status is null.
.visible .entry evring_copy_verdict(.param .u64 word, .param .u64 number, .param .u64 status) {
  .reg .u64 %status, %word, %number;
  .reg .u32 %result;
  .reg .pred %failed, %idle;
  ld.param.u64 %status, [status];
  setp.eq.u64 %idle, %status, 0;
  @%idle ret;
  ld.param.u64 %word, [word];
  ld.param.u64 %number, [number];
  ld.volatile.global.u64 %word, [%word];
  setp.ge.u64 %failed, %word, %number;
  selp.u32 %result, 1, 0, %failed;
  st.global.u32 [%status], %result;
  ret;
}

.extern .func __assertfail(.param .b64 message, .param .b64 file, .param .b32 line,
                           .param .b64 function, .param .b64 char_size);

// Each holds its own name.
.global .align 1 .b8 evring[7] = {101, 118, 114, 105, 110, 103, 0};
.global .align 1 .b8 is_checked[11] = {105, 115, 95, 99, 104, 101, 99, 107, 101, 100, 0};

// assert(is_checked)
.visible .entry evring_assert(.param .u32 passes) {
  .reg .u64 %where, %what;
  .reg .u32 %value;
  .reg .pred %passes;
  ld.param.u32 %value, [passes];
  setp.ne.u32 %passes, %value, 0;
  @%passes ret;
  cvta.global.u64 %where, evring;
  cvta.global.u64 %what, is_checked;
  {
    .param .b64 message;
    .param .b64 file;
    .param .b32 line;
    .param .b64 function;
    .param .b64 char_size;
    st.param.b64 [message], %what;
    st.param.b64 [file], %where;
    st.param.b32 [line], 0;
    st.param.b64 [function], %where;
    st.param.b64 [char_size], 1;
    call __assertfail, (message, file, line, function, char_size);
  }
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
  api.check(api.module_function(&copy_verdict_, module, "evring_copy_verdict"),
            "cuModuleGetFunction");
  api.check(api.module_function(&assert_, module, "evring_assert"), "cuModuleGetFunction");
  api.check(api.create_stream(&own_stream_, CU_STREAM_NON_BLOCKING), "cuStreamCreate");
  // A kernel's first launch can block too.
  copy_verdict(own_stream_, {}, nullptr);
  launch(api_, assert_, own_stream_, std::uint32_t{1});
  calibrate(100ms);
}

void CudaKernels::stamp(CUstream stream, Location stamp, std::uint64_t position) {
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

void CudaKernels::copy_verdict(CUstream stream, Verdict verdict, std::uint32_t* device_word) const {
  launch(api_, copy_verdict_, stream, verdict.word.device, verdict.number, device_word);
}

void CudaKernels::fail_assertion(CUstream stream) const {
  launch(api_, assert_, stream, std::uint32_t{0});
}

bool CudaKernels::is_calibration_due() const noexcept {
  return base::coarse_now() - calibrated_at_.load() >= kCalibrationPeriod;
}

void CudaKernels::recalibrate() {
  // Skipped while an earlier sample is still queued: own_stream_ may be stuck, if it shares a
  // hardware queue with a stream that waits.
  if (const std::unique_lock lock(calibrating_, std::try_to_lock);
      lock && scratch_.as<shm::Stamp>().position.load() == samples_) {
    calibrate(2ms);
  }
}

// The GPU reads its clock after the launch and before the host sees the stamp. So each sample
// bounds the offset from both sides, and the error is half the narrowest gap.
void CudaKernels::calibrate(base::Nanos patience) {
  const base::Instant start = base::Clock::now();
  calibrated_at_.store(start);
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
  const std::int64_t drift = (base::Clock::now() - start).count() >> kDriftShift;
  const std::int64_t error = std::abs(most - least) / 2 + drift + 1000;
  const std::scoped_lock lock(mutex_);
  if (error <
      calibration_.error_ns + (std::abs(*gpu_time - calibration_.gpu_time) >> kDriftShift)) {
    calibration_ = {least + (most - least) / 2, *gpu_time,
                    static_cast<std::uint32_t>(std::min<std::int64_t>(error, shm::kUnknownError))};
  }
}

}  // namespace evring::gpu
