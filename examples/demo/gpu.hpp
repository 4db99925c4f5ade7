#pragma once

#include <evring/evring.hpp>
#include <optional>

// A new stream on the first NVIDIA GPU, if there is one. It lasts until the process ends.
std::optional<evring::Stream> stream_on_gpu();
