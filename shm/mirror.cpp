#include "shm/mirror.hpp"

#include "shm/ring.hpp"

namespace evring::shm {
namespace {

struct StoredOrigin {
  Identity process;
  Label host;
  Word32 is_producer;
};
static_assert(sizeof(StoredOrigin) <= sizeof(Stamps));

StoredOrigin& stored_origin(const RingRef& ring) noexcept {
  return reinterpret_cast<StoredOrigin&>(ring.arena().stamps(ring.index()));
}

}  // namespace

Progress progress_of(Ring& ring, std::uint64_t base) noexcept {
  std::array<std::uint64_t, kSlots> done{};
  std::ranges::copy(ring.signals, done.begin());
  // As in outcome_of(): if the ring is still intact, no break has raised what was read.
  if (ring.phase.load() != kIntact) {
    for (std::uint32_t slot = 0; slot < kSlots; ++slot) {
      done[slot] = settle(ring, slot);
    }
  }
  const std::uint64_t last = std::max({base, ring.read.load(), std::ranges::max(done)});
  std::uint64_t first_pending = last + 1;
  for (std::uint64_t position = base + 1; position <= base + kSlots; ++position) {
    const std::uint64_t signal = done[slot_of(position)];
    first_pending = std::min(first_pending, signal > base ? signal + kSlots : position);
  }
  Progress progress{last - base, first_pending - 1 - base};
  std::ranges::transform(done, progress.beyond.begin(), [&](std::uint64_t signal) {
    return signal > first_pending ? signal - base : 0;
  });
  return progress;
}

void advance(const RingRef& mirror, std::uint64_t base, Ledger& ledger, const Progress& progress,
             std::uint64_t refreshed) noexcept {
  // Visits the last position on each slot, of those in (after, last].
  const auto for_each_new = [](std::uint64_t after, std::uint64_t last, const auto& visit) {
    for (std::uint64_t position = last; position > after && last - position < kSlots; --position) {
      visit(position);
    }
  };
  const std::uint64_t made = base + progress.made;
  std::uint64_t write = mirror->write.load();
  for_each_new(position_in(write), made, [&](std::uint64_t position) {
    ledger.claims[slot_of(position)].store(position, std::memory_order_relaxed);
  });
  // Only a break can change it meanwhile.
  if ((write & kNoMoreClaims) != 0 ||
      (made > write && !mirror->write.compare_exchange_strong(write, made))) {
    return;
  }
  for_each_new(base, base + progress.completed,
               [&](std::uint64_t position) { complete(*mirror, position); });
  for (const std::uint64_t sequence : progress.beyond) {
    if (sequence != 0) {
      complete(*mirror, base + sequence);
    }
  }
  publish(*mirror, made);
  raise_to(mirror->refreshes_done, refreshed);
  notify(mirror);
}

void write_origin(const RingRef& mirror, const Origin& origin) {
  StoredOrigin& stored = stored_origin(mirror);
  store(stored.process, origin.process);
  store_text(stored.host.words, origin.process.host);
  stored.is_producer.store(origin.is_producer ? 1 : 0);
  mirror->notes.fetch_or(kHasRemoteOrigin);
}

std::optional<Origin> origin_of(const RingRef& ring) {
  if ((ring->notes.load() & kHasRemoteOrigin) == 0) {
    return std::nullopt;
  }
  const StoredOrigin& stored = stored_origin(ring);
  Origin origin{load(stored.process), stored.is_producer.load() != 0};
  origin.process.host = load_text(stored.host.words);
  return origin;
}

}  // namespace evring::shm
