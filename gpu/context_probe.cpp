#include "gpu/context_probe.hpp"

#include <link.h>

namespace evring::gpu {
namespace {

// How many libraries the process has ever loaded. Looking for a driver by name searches the disk,
// so that is repeated only when this number has changed.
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

template <class Functions>
void load_if_in_use(std::atomic<const Functions*>& functions) noexcept {
  try {
    if (functions.load() == nullptr) {
      functions.store(new Functions(Loading::kOnlyIfInUse));
    }
  } catch (const std::exception&) {
    return;  // The application has not loaded this driver.
  }
}

bool has_context(const CudaFunctions<>& cuda) noexcept {
  if (cuda.has_current_context()) {
    return true;
  }
  int count = 0;
  for (int device = cuda.device_count(&count) == 0 ? count : 0; device-- > 0;) {
    unsigned flags = 0;
    if (int is_active = 0; cuda.primary_state(device, &flags, &is_active) == 0 && is_active != 0) {
      return true;
    }
  }
  return false;
}

}  // namespace

bool ContextProbe::finds_any() noexcept {
  if (count_loads() != loads_seen_.load()) [[unlikely]] {
    look_for_drivers();
  }
  const auto* cuda = cuda_.load();
  const auto* hip = hip_.load();
  return (cuda != nullptr && has_context(*cuda)) || (hip != nullptr && hip->has_started());
}

void ContextProbe::look_for_drivers() noexcept {
  const std::scoped_lock lock(mutex_);
  const std::uint64_t loads = count_loads();
  load_if_in_use(cuda_);
  load_if_in_use(hip_);
  loads_seen_.store(loads);
}

}  // namespace evring::gpu
