#include "gpu/context_probe.hpp"

#include <link.h>

#include "gpu/vendors.hpp"

namespace evring::gpu {
namespace {

// How many libraries the process has ever loaded. Looking for one by name searches the disk.
std::uint64_t count_loads() noexcept {
  std::uint64_t loads = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* first, std::size_t /*size*/, void* result) {
        *static_cast<std::uint64_t*>(result) = first->dlpi_adds;
        return 1;
      },
      &loads);
  return loads;
}

template <class T>
void find_once(std::atomic<const T*>& found, const auto& find) noexcept {
  try {
    if (found.load() == nullptr) {
      found.store(new T(find()));
    }
  } catch (const std::exception&) {
    return;  // It is not in use.
  }
}

}  // namespace

// Each of these fails harmlessly until the application has called cuInit.
struct ContextProbe::Cuda {
  explicit Cuda(const Library& cuda)
      : current_context(cuda["cuCtxGetCurrent"]),
        device_count(cuda["cuDeviceGetCount"]),
        primary_state(cuda["cuDevicePrimaryCtxGetState"]) {}

  [[nodiscard]] bool has_context() const noexcept {
    if (void* current = nullptr; current_context(&current) == 0 && current != nullptr) {
      return true;
    }
    int count = 0;
    for (int device = device_count(&count) == 0 ? count : 0; device-- > 0;) {
      unsigned flags = 0;
      if (int is_active = 0; primary_state(device, &flags, &is_active) == 0 && is_active != 0) {
        return true;
      }
    }
    return false;
  }

  int (*current_context)(void**);
  int (*device_count)(int*);
  int (*primary_state)(int, unsigned*, int*);
};

bool ContextProbe::finds_any() noexcept {
  if (count_loads() != loads_seen_.load()) [[unlikely]] {
    look_for_drivers();
  }
  const Cuda* cuda = cuda_.load();
  const Library* hip = hip_.load();
  return (cuda != nullptr && cuda->has_context()) || (hip != nullptr && has_hip_started(*hip));
}

void ContextProbe::look_for_drivers() noexcept {
  const std::scoped_lock lock(mutex_);
  const std::uint64_t loads = count_loads();
  find_once(cuda_, [] { return cuda_library(Loading::kOnlyIfInUse); });
  find_once(hip_, [] { return hip_library(Loading::kOnlyIfInUse); });
  loads_seen_.store(loads);
}

}  // namespace evring::gpu
