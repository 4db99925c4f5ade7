// The back end for AMD GPUs, on ROCm's HIP runtime.
#pragma once

#include <memory>

#include "gpu/driver.hpp"

namespace evring::gpu {

std::unique_ptr<Driver> load_hip_driver(Loading loading);

}  // namespace evring::gpu
