// Graph capture, as far as it is the same in CUDA and HIP.
#pragma once

#include "base/error.hpp"

namespace evring::gpu {

// For a scope, lets this thread make calls that would otherwise invalidate a capture that is in
// progress on some other stream.
template <class Api>
class RelaxedCapture {
 public:
  explicit RelaxedCapture(const Api& api) : api_(api) { exchange(); }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;
  ~RelaxedCapture() { exchange(); }

 private:
  void exchange() noexcept { static_cast<void>(api_.exchange_capture_mode(&mode_)); }

  const Api& api_;
  typename Api::CaptureMode mode_ = Api::kRelaxedCapture;
};

[[noreturn]] inline void fail_default_stream_during_capture() {
  base::fail(base::Code::kUnsupported,
             "the default stream cannot be used while a blocking stream is being captured");
}

}  // namespace evring::gpu
