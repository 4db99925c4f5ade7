#include "cli/doctor/vendors.hpp"

#include <array>

#include "base/error.hpp"
#include "gpu/vendor/cuda.hpp"
#include "gpu/vendor/hip.hpp"

namespace evring::cli {
namespace {

void require_success(int result, const char* call) {
  if (result != 0) {
    base::fail(base::Code::kDeviceError, call, " returned error ", result);
  }
}

std::string model_of(const auto& functions, int device, const char* call) {
  std::array<char, 256> model{};
  require_success(functions.device_name(model.data(), model.size() - 1, device), call);
  return model.data();
}

class Cuda final : public VendorDriver {
 public:
  [[nodiscard]] std::string version() const override {
    int version = 0;
    require_success(cuda_.version(&version), "cuDriverGetVersion");
    return base::concat("driver for CUDA ", version / 1000, ".", version % 1000 / 10);
  }

  [[nodiscard]] std::string select(int ordinal) const override {
    int device = 0;
    void* context = nullptr;
    require_success(cuda_.device_at(&device, ordinal), "cuDeviceGet");
    require_success(cuda_.retain_primary(&context, device), "cuDevicePrimaryCtxRetain");
    require_success(cuda_.set_context(context), "cuCtxSetCurrent");
    return model_of(cuda_, device, "cuDeviceGetName");
  }

 private:
  gpu::CudaFunctions<> cuda_{gpu::Loading::kInitialise};
};

class Hip final : public VendorDriver {
 public:
  [[nodiscard]] std::string version() const override {
    int version = 0;
    require_success(hip_.version(&version), "hipRuntimeGetVersion");
    return base::concat("HIP ", version / 10'000'000, ".", version / 100'000 % 100);
  }

  [[nodiscard]] std::string select(int ordinal) const override {
    require_success(hip_.set_device(ordinal), "hipSetDevice");
    return model_of(hip_, ordinal, "hipDeviceGetName");
  }

 private:
  gpu::HipFunctions<> hip_{gpu::Loading::kInitialise};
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
