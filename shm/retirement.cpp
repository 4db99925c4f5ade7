#include "shm/retirement.hpp"

#include <algorithm>

#include "shm/ring.hpp"

namespace evring::shm {

SlotSet raise_signals(Ring& ring) noexcept {
  const std::uint64_t top = last_claimed(ring) + kMaxAhead;
  const std::uint64_t last = last_on_gpu(ring);
  SlotSet landed;
  for (std::uint32_t slot = 0; slot < kSlots; ++slot) {
    Word64& signal = ring.signals[slot];
    landed[slot] = signal.load() != top && signal.exchange(top) == last - slot_of(last - slot);
  }
  return landed;
}

bool have_all_writes_landed(Ring& ring, std::uint64_t base, SlotSet landed) noexcept {
  // A slot's records land in order if they share a stream. Across streams only a wait for the slot
  // kept them in order, and the break has ended that wait.
  const bool may_be_out_of_order = ring.last_slot_wait.load() > base;
  const std::uint64_t last = last_on_gpu(ring);
  for (std::uint64_t position = last; position > base && last - position < kSlots; --position) {
    const std::uint64_t done = std::max(base, settle(ring, slot_of(position)));
    const bool has_several = done + kSlots < position;
    if (done < position && (!landed[slot_of(position)] || (has_several && may_be_out_of_order))) {
      return false;
    }
  }
  return true;
}

}  // namespace evring::shm
