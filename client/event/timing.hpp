#pragma once

#include <evring/evring.h>

#include "client/event/event.hpp"

namespace evring::client {

evring_elapsed elapsed_between(const Fence& start, const Fence& end);

}  // namespace evring::client
