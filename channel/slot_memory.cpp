#include "channel/slot_memory.hpp"

#include <cstring>

namespace evring::channel {

std::uint64_t SlotMemory::stride() const noexcept {
  return shm::round_up(control_.shape().slot_bytes, 512);
}

// Memory that a slot shares with others is not freed when it is replaced. So a GPU's large slots
// each get their own, unless that would take many descriptors.
void SlotMemory::allocate(evring_device device) {
  const std::uint32_t slots = control_.shape().slots;
  if (device.kind > EVRING_BACKEND_HOST && stride() >= shm::kHugePageBytes && slots <= 32) {
    for (std::uint32_t slot = 0; slot < slots; ++slot) {
      replace(slot, device);
    }
  } else {
    packed_ = create(shm::kPackedPart, 0, slots * stride(), device);
    ++control_.header().memory_changes;
  }
  shm::DeviceId& id = control_.header().device;
  id.kind = info_.device.kind;
  std::memcpy(id.uuid.data(), info_.device_uuid, sizeof id.uuid);
}

void SlotMemory::keep_up() {
  if (const std::uint64_t changes = control_.header().memory_changes.load();
      changes != changes_seen_) {
    for (std::uint32_t slot = 0; slot < control_.slots_used(); ++slot) {
      part_of(slot);
    }
    if (info_.size == 0) {
      take_device_from_header();
    }
    changes_seen_ = changes;
  }
}

// Every part may be lost, or about to be replaced. Writers then make new ones, on this device.
void SlotMemory::take_device_from_header() {
  const shm::DeviceId id = control_.header().device;
  if (id.kind < EVRING_BACKEND_HOST || id.kind > EVRING_BACKEND_HIP) {
    base::fail(base::Code::kInvalidArgument, control_.title(), " names no device for its memory");
  }
  info_.device = {static_cast<evring_backend>(id.kind), id.kind == EVRING_BACKEND_HOST ? 0 : -1};
  std::memcpy(info_.device_uuid, id.uuid.data(), sizeof id.uuid);
}

evring_device SlotMemory::device() {
  if (is_on_gpu() && info_.device.ordinal < 0) {
    check(evring_device_with_uuid(info_.device.kind, info_.device_uuid, &info_.device));
  }
  return info_.device;
}

bool SlotMemory::exists(std::uint32_t slot) { return part_of(slot) != nullptr; }

SlotMemory::Place SlotMemory::map(std::uint32_t slot, evring_stream stream) {
  const bool is_packed = own_[slot].version == 0;
  evring_buffer* part = is_packed ? packed_.get() : own_[slot].part.get();
  std::byte* data = channel::map(part, stream) + (is_packed ? slot * stride() : 0);
  evring_buffer_retain(part);
  return {OwnedBuffer(part), data, device()};
}

void SlotMemory::replace(std::uint32_t slot, evring_device device) {
  const std::uint64_t version = control_.new_ticket();
  own_[slot] = {version, create(shm::part_of_slot(slot), version, stride(), device)};
  control_.slot(slot).memory_version.store(version);
  ++control_.header().memory_changes;
}

OwnedBuffer SlotMemory::create(std::uint32_t index, std::uint64_t version, std::uint64_t bytes,
                               evring_device device) {
  evring_buffer* part = nullptr;
  check(evring_part_create(control_.buffer(), index, version, bytes, device, &part));
  OwnedBuffer owned(part);
  info_ = info_of(part);
  return owned;
}

// Null if it is gone.
OwnedBuffer SlotMemory::open(std::uint32_t index, std::uint64_t version) {
  evring_buffer* part = nullptr;
  if (const evring_status status = evring_part_open(control_.buffer(), index, version, &part);
      status != EVRING_EXPIRED) {
    check(status);
  }
  OwnedBuffer owned(part);
  if (part != nullptr) {
    info_ = info_of(part);
    if (info_.bytes < stride() * (index == shm::kPackedPart ? control_.shape().slots : 1)) {
      base::fail(base::Code::kInvalidArgument, control_.title(), " has less memory than it claims");
    }
  }
  return owned;
}

evring_buffer* SlotMemory::part_of(std::uint32_t slot) {
  const std::uint64_t version = control_.slot(slot).memory_version.load();
  Own& own = own_[slot];
  if (version != own.version || (version != 0 && !own.part)) {
    own = {version, open(shm::part_of_slot(slot), version)};
  }
  if (version != 0 || slot >= control_.shape().slots) {
    return own.part.get();
  }
  if (!packed_) {
    packed_ = open(shm::kPackedPart, 0);
  }
  return packed_.get();
}

}  // namespace evring::channel
