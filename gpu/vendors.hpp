// The vendors' libraries, as far as they can be known without their headers.
#pragma once

#include <cstdint>

#include "gpu/library.hpp"

namespace evring::gpu {

inline Library cuda_library(Loading loading) { return {{"libcuda.so.1"}, loading}; }

inline Library hip_library(Loading loading) {
  return {{"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"}, loading};
}

// Any HIP call would start the runtime. HSA, which lies beneath it, can be asked harmlessly.
inline bool has_hip_started(const Library& hip) noexcept {
  constexpr int kMajorVersion = 0;  // HSA_SYSTEM_INFO_VERSION_MAJOR
  int (*const system_info)(int, void*) = hip.optional("hsa_system_get_info");
  std::uint16_t version = 0;
  return system_info == nullptr || system_info(kMajorVersion, &version) == 0;
}

}  // namespace evring::gpu
