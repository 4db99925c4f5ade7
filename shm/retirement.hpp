// Telling when the GPUs have made their last writes to a broken ring.
//
// A break raises every signal. A GPU's late write lowers one again, to the position of its record,
// so whoever raises the signal once more sees that this write has landed.
#pragma once

#include <bitset>
#include <cstdint>

#include "shm/layout.hpp"

namespace evring::shm {

using SlotSet = std::bitset<kSlots>;

// Raises the signals of a marked ring. Returns the slots on which it has found the write of the
// last GPU record.
SlotSet raise_signals(Ring& ring) noexcept;

// Whether no GPU can write to a marked ring any more, given all that raise_signals() has returned.
bool have_all_writes_landed(Ring& ring, std::uint64_t base, SlotSet landed) noexcept;

}  // namespace evring::shm
