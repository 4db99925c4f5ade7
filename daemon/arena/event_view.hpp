#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "daemon/arena/channel_view.hpp"
#include "daemon/arena/pin.hpp"
#include "shm/breaking.hpp"
#include "shm/handle.hpp"
#include "shm/mirror.hpp"
#include "shm/ring.hpp"

namespace evring::daemon {

// An event as it stood at one moment: evring.v1.Event without Protobuf.
struct EventView {
  shm::Handle handle;
  bool finished = false;
  std::string name{};
  shm::Labels labels{};
  std::uint64_t sequence = 0;
  std::uint64_t pending = 0;
  bool latest_is_pending = false;
  std::uint32_t holders = 0;
  std::uint32_t producers = 0;
  bool kept = false;
  std::optional<shm::DeviceId> device{};
  std::int32_t creator_pid = 0;
  std::optional<shm::Report> failure{};
  // For the anchor of a buffer or a channel.
  std::uint64_t memory_bytes = 0;
  std::optional<ChannelView> channel{};
  std::optional<shm::Origin> origin{};  // For a mirror.
};

inline EventView view_of(const Pin& event) {
  const shm::RingRef& ring = event.ring();
  const std::uint64_t sequence = event.sequence();
  EventView view{.handle = event.handle(),
                 .name = shm::name_of(ring),
                 .labels = shm::labels_of(ring),
                 .sequence = sequence,
                 .pending = event.pending(),
                 .latest_is_pending =
                     sequence != 0 &&
                     shm::outcome_of(*ring, event.base() + sequence) == shm::Outcome::kPending,
                 .holders = ring.holders().size(),
                 .producers = ring.producers().size(),
                 .kept = event.is_kept(),
                 .device = shm::device_of(*ring),
                 .creator_pid = static_cast<std::int32_t>(ring->creator_pid.load()),
                 .failure = event.is_broken() ? std::optional(shm::report_of(ring)) : std::nullopt};
  view.origin = shm::origin_of(ring);
  if (const BufferTable::Parts* parts = event.arena().buffers.parts_of(view.handle)) {
    for (const auto& [index, kept] : *parts) {
      if (index == 0) {
        view.channel = ChannelView::read(kept);
      }
      // A channel's own tables are mostly holes.
      view.memory_bytes += index == 0 && view.channel ? 0 : kept.part.bytes;
      view.device = kept.part.is_on_gpu() ? kept.part.device : view.device;
    }
  }
  return view;
}

}  // namespace evring::daemon
