// Beginning and ending a member's access to a slot (shm/channel.hpp).
#pragma once

#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <optional>

#include "channel/control.hpp"

namespace evring::channel {

// What a call that cannot go on yet is to wait for: any one of these records.
using Awaited = boost::container::small_vector<Fence, 4>;

struct Progress {
  enum Kind : std::uint8_t { kOver, kUnderWay, kFailed };
  Kind kind;
  std::uint64_t state;  // Of the access.
  // Nothing if the member is still at it on the host, or if the event that failed is gone.
  std::optional<Fence> fence{};
};

// An access whose record has completed ends here. Nobody is told of one that has failed.
Progress progress_of(shm::Access& access);

inline void begin_access(shm::Access& access, std::uint64_t ticket, bool uses_gpu) noexcept {
  access.state.store(
      shm::AccessState::of(uses_gpu ? shm::Hold::kByGpu : shm::Hold::kByHost, ticket).word);
}

inline void note_gpu(shm::Access& access, std::uint64_t ticket) noexcept {
  std::uint64_t by_host = shm::AccessState::of(shm::Hold::kByHost, ticket).word;
  access.state.compare_exchange_strong(by_host,
                                       shm::AccessState::of(shm::Hold::kByGpu, ticket).word);
}

// The access goes on until the work that is on the stream has ended. If no record can be made
// there, this taints the slot and throws.
void end_access(shm::Access& access, shm::Slot& slot, evring_stream stream);

// Whether a reader's access is over. One that has failed taints the slot, and so is over too.
bool settle(shm::Access& access, shm::Slot& slot, Awaited& awaited);

// Ends the access if the member with this ticket, which has left, never did.
void revoke(shm::Access& access, shm::Slot& slot, std::uint64_t ticket,
            bool may_still_run) noexcept;

}  // namespace evring::channel
