// The back end for NVIDIA GPUs, on the CUDA driver API.
#pragma once

#include <memory>

#include "gpu/driver.hpp"

namespace evring::gpu {

std::unique_ptr<Driver> load_cuda_driver(Loading loading);

}  // namespace evring::gpu
