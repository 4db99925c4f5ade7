// The arena that an idle embedded daemon leaves to the next one, so that a handle which is opened
// late still tells what became of its event.
//
// The file has the arena's size, and then the offset, length and bytes of each part that has pages.
// A length of 0 ends it. The numbers are 64 bits in the machine's byte order.
#pragma once

#include <string>

#include "base/fd.hpp"
#include "shm/arena.hpp"

namespace evring::daemon {

// The arena must have no client. One that has over 32 MiB of pages is not saved.
void save_arena(const shm::Arena& arena, const std::string& path);

// Removes the file, and returns a new arena with its contents. Empty if there is no file.
base::UniqueFd take_saved_arena(const std::string& path);

}  // namespace evring::daemon
