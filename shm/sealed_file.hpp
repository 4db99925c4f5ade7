// Shared memory that no process can make another's access to fault.
#pragma once

#include <cstdint>

#include "base/fd.hpp"

namespace evring::shm {

// A sparse memfd of zeros, sealed against resizing and against further seals.
base::UniqueFd create_sealed_file(const char* name, std::uint64_t bytes);

// Why the descriptor is not such a file of at least that size, or null if it is.
const char* flaw_of_sealed_file(int fd, std::uint64_t bytes) noexcept;

// Gives pages to what has none yet, so that running out is an error and not a SIGBUS.
void reserve(int fd, std::uint64_t offset, std::uint64_t bytes);

}  // namespace evring::shm
