// Host waits for many records. `index` gets the record that decided, also if it throws.
#pragma once

#include <cstddef>
#include <span>

#include "client/event/event.hpp"

namespace evring::client {

void wait_all(std::span<const Fence> fences, base::Nanos timeout, std::size_t& index);
void wait_any(std::span<const Fence> fences, base::Nanos timeout, std::size_t& index);

}  // namespace evring::client
