// Takes in and hands out the descriptors of buffers and channels.
#pragma once

#include "daemon/arena/arenas.hpp"
#include "daemon/arena/buffer_table.hpp"

namespace evring::daemon {

// Whether this is a descriptor that a GPU's driver could have exported. It never blocks.
bool is_gpu_descriptor(int fd) noexcept;

// Throws if the descriptor is not what the part claims, or the domain is at a limit. A part that
// the daemon has already, in that version or a later one, is no error.
void keep_memory(const DomainEnvironment& environment, Arenas& arenas, BufferTable::Kept offered);

// The part with that anchor, index and version. Throws kUnavailable if a holder may yet hand it
// back after a restart, and kExpired otherwise.
const BufferTable::Kept& find_memory(const DomainEnvironment& environment, Arenas& arenas,
                                     const shm::MemoryPart& wanted);

BufferTable::Usage buffer_usage(Arenas& arenas) noexcept;

}  // namespace evring::daemon
