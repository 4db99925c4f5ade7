#include "client/session/holds.hpp"

#include <exception>
#include <ranges>

#include "shm/breaking.hpp"
#include "shm/losses.hpp"
#include "shm/ring.hpp"

namespace evring::client {

using shm::kBlockSize;
using shm::Resource;

Holds::Holds(Session& session, const ClientSlot& slot, Ledgers& ledgers)
    : session_(session),
      slot_(slot),
      ledgers_(ledgers),
      blocks_(slot.arena.block_count(Resource::kRings)),
      has_stamps_(blocks_.size()) {}

Hold& Holds::create(const shm::NewEvent& event) {
  std::unique_lock lock(mutex_);
  std::exception_ptr refusal;
  // Near the limit, others can take the last vacant rings before this process gets to them.
  for (int leases = 0; leases < 64; ++leases) {
    if (Hold* hold = vacant_.take([&](Hold& vacant) { return try_create(vacant, event); })) {
      prefetch_next();
      return *hold;
    }
    if (refusal) {
      std::rethrow_exception(refusal);
    }
    try {
      lease_more(lock);
    } catch (const base::Error&) {
      // The queue may only have run out of patience, so it gets one more look.
      refusal = std::current_exception();
      lock.lock();
    }
  }
  base::fail(base::Code::kQuotaExceeded,
             "the domain is at its limit of events (limits.events_per_domain); close some");
}

void Holds::lease_more(std::unique_lock<base::LightMutex>& lock) {
  const std::size_t have = rings_leased_;
  lock.unlock();
  const std::vector<std::uint32_t> rings = slot_.lease(Resource::kRings, have);
  lock.lock();
  rings_leased_ += rings.size();
  for (const std::uint32_t ring : std::views::reverse(rings)) {
    if (Hold& hold = at(ring); !hold.is_queued) {
      vacant_.push_fresh(hold);
      hold.is_queued = true;
    }
  }
}

// The next ring's cache lines are most likely on the cores of its last event's holders.
void Holds::prefetch_next() const noexcept {
  if (const Hold* next = vacant_.peek(0)) {
    next->ring.holders().prefetch(slot_.client);
    base::prefetch_to_write(&next->ring->tag);
    base::prefetch_to_write(&next->ring->write);
  }
  __builtin_prefetch(vacant_.peek(1));  // For the next call of this.
}

Holds::Attempt Holds::try_create(Hold& hold, const shm::NewEvent& event) noexcept {
  if (hold.references != 0 || !is_leased(hold)) {
    hold.is_queued = false;
    return Attempt::kDropped;
  }
  hold.ring.holders().add(slot_.client);
  const std::uint64_t base = shm::try_create(hold.ring, slot_.client, event);
  if (base == 0) {
    hold.ring.holders().remove(slot_.client);
    return Attempt::kBusy;
  }
  hold.base = base;
  hold.references = 1;
  hold.is_queued = false;
  return Attempt::kTaken;
}

Holds::Opened Holds::open(const shm::Handle& handle) {
  const std::uint64_t blocks =
      std::min<std::uint64_t>(slot_.arena.blocks_used(Resource::kRings).load(), blocks_.size());
  shm::require_leased(handle, blocks * kBlockSize);
  if (Hold* hold = open_if_live(handle.ring, handle.base)) {
    return {hold, true};
  }
  Hold& hold = at(handle.ring);  // Its block exists by now, so this needs no lock.
  return {&hold, false, !shm::require_finished(hold.ring, handle.base, handle.sequence)};
}

Hold* Holds::open_if_live(std::uint32_t ring, std::uint64_t base) {
  const std::scoped_lock lock(mutex_);
  Hold& hold = at(ring);
  if (hold.references == 0) {
    __builtin_prefetch(&hold.ring->tag);  // So that its cache miss overlaps that of the holders.
    hold.ring.holders().add(slot_.client);
    hold.base = shm::secure(*hold.ring);
  }
  if (hold.base == base) {
    ++hold.references;
    return &hold;
  }
  if (hold.references == 0) {
    hold.ring.holders().remove(slot_.client);
  }
  return nullptr;
}

RecorderState& Holds::open_recorder(Hold& hold, gpu::Context* context) {
  shm::require_recordable(hold.ring);
  RecorderState& recorder = ledgers_.open(hold.ring, hold.base, context);
  recorder.next = std::exchange(hold.recorders, &recorder);
  return recorder;
}

void Holds::reserve_stamps(const Hold& hold) {
  const std::scoped_lock lock(mutex_);
  if (const std::uint32_t block = hold.ring.index() / kBlockSize; !has_stamps_[block]) {
    slot_.arena.reserve_stamps(block);
    has_stamps_[block] = true;
  }
}

void Holds::retain(Hold& hold) {
  const std::scoped_lock lock(mutex_);
  ++hold.references;
}

void Holds::release(Hold& hold) noexcept {
  const std::scoped_lock lock(mutex_);
  if (--hold.references != 0) {
    return;
  }
  hold.ring.holders().remove(slot_.client);
  if ((hold.ring->flags.load() & shm::kHasMemory) != 0) [[unlikely]] {
    shm::wake_daemon(hold.ring);  // It frees the memory if this was the last holder.
  }
  if ((hold.ring->wake.load() & shm::kWatched) != 0) [[unlikely]] {
    shm::wake(hold.ring, 0);  // WatchEvents tells of an event's end.
  }
  try {
    if (hold.recorders != nullptr) {
      ledgers_.close(std::exchange(hold.recorders, nullptr));
    }
    if (!hold.is_queued && is_leased(hold)) {
      vacant_.push_used(hold);
      hold.is_queued = true;
    }
  } catch (const std::bad_alloc&) {
    return;  // The event is closed all the same; only its reuse is lost.
  }
}

void Holds::add_producer(Hold& hold) {
  const std::scoped_lock lock(mutex_);
  if (hold.producers++ == 0) {
    hold.ring.producers().add(slot_.client);
    hold.ring.producers().for_each([this](std::uint32_t client) {
      if (client != slot_.client && client < slot_.arena.geometry().clients.count) {
        base::futex_ring(slot_.arena.client(client).producer_bell);  // It may stand in for us.
      }
    });
  }
}

void Holds::remove_producer(Hold& hold, base::Code departure) noexcept {
  const std::scoped_lock lock(mutex_);
  if (--hold.producers == 0) {
    shm::withdraw_producer(hold.ring, slot_.client, departure);
    shm::wake_daemon(hold.ring);
  }
}

Hold& Holds::at(std::uint32_t ring) {
  auto& block = blocks_[ring / kBlockSize];
  if (!block) [[unlikely]] {
    slot_.shared().regions.fetch_or(slot_.arena.region_of(ring / kBlockSize));
    block = std::make_unique<std::array<Hold, kBlockSize>>();
    for (std::uint32_t i = 0; i < kBlockSize; ++i) {
      (*block)[i].ring = {slot_.arena, ring / kBlockSize * kBlockSize + i};
      (*block)[i].session = &session_;
    }
  }
  return (*block)[ring % kBlockSize];
}

bool Holds::is_leased(const Hold& hold) const noexcept {
  return slot_.arena.block(Resource::kRings, hold.ring.index() / kBlockSize)
             .lessee.load(std::memory_order_relaxed) == slot_.client + 1;
}

}  // namespace evring::client
