#pragma once

#include <memory>

#include "client/gpu/driver.hpp"

namespace evring::client::gpu {

std::unique_ptr<Driver> load_hip_driver(Loading loading);

}  // namespace evring::client::gpu
