#include "cli/doctor/vendors.hpp"

#include <array>

#include "base/error.hpp"
#include "gpu/vendors.hpp"

namespace evring::cli {
namespace {

using gpu::Library;
using gpu::Loading;

// The doctor must run where the vendors' headers were not, and these few calls take only ints and
// pointers.
template <class... Arguments>
void call_driver(const Library& library, const char* name, Arguments... arguments) {
  int (*const function)(Arguments...) = library[name];
  if (const int result = function(arguments...); result != 0) {
    base::fail(base::Code::kDeviceError, name, " returned error ", result);
  }
}

std::string model_of(const Library& library, const char* getter, int device) {
  std::array<char, 256> model{};
  call_driver(library, getter, model.data(), static_cast<int>(model.size() - 1), device);
  return model.data();
}

class Cuda final : public VendorDriver {
 public:
  [[nodiscard]] std::string version() const override {
    int version = 0;
    call_driver(library_, "cuDriverGetVersion", &version);
    return base::concat("driver for CUDA ", version / 1000, ".", version % 1000 / 10);
  }

  [[nodiscard]] std::string select(int ordinal) const override {
    int device = 0;
    void* context = nullptr;
    call_driver(library_, "cuDeviceGet", &device, ordinal);
    call_driver(library_, "cuDevicePrimaryCtxRetain", &context, device);
    call_driver(library_, "cuCtxSetCurrent", context);
    return model_of(library_, "cuDeviceGetName", device);
  }

 private:
  Library library_ = gpu::cuda_library(Loading::kInitialise);
};

class Hip final : public VendorDriver {
 public:
  [[nodiscard]] std::string version() const override {
    int version = 0;
    call_driver(library_, "hipRuntimeGetVersion", &version);
    return base::concat("HIP ", version / 10'000'000, ".", version / 100'000 % 100);
  }

  [[nodiscard]] std::string select(int ordinal) const override {
    call_driver(library_, "hipSetDevice", ordinal);
    return model_of(library_, "hipDeviceGetName", ordinal);
  }

 private:
  Library library_ = gpu::hip_library(Loading::kInitialise);
};

template <class Driver>
std::unique_ptr<VendorDriver> load_vendor() {
  return std::make_unique<Driver>();
}

constexpr std::array kVendors = {
    Vendor{"cuda", EVRING_BACKEND_CUDA, "/dev/nvidiactl", load_vendor<Cuda>,
           "evring needs a driver for CUDA 12 or later. See whether nvidia-smi works here, and "
           "whether $CUDA_VISIBLE_DEVICES hides the GPUs.",
           "See whether nvidia-smi shows the GPU as full or in exclusive mode, and look for Xid "
           "errors in dmesg."},
    Vendor{"hip", EVRING_BACKEND_HIP, "/dev/kfd", load_vendor<Hip>,
           "evring needs libamdhip64 5, 6 or 7 on the library path. See whether rocminfo works "
           "here; /dev/kfd usually takes the group \"render\".",
           "Unset $GPU_STREAMOPS_CP_WAIT if it is set, and look for amdgpu errors in dmesg."}};

}  // namespace

std::span<const Vendor> vendors() { return kVendors; }

}  // namespace evring::cli
