#include "daemon/arena/leases.hpp"

#include <numeric>

#include "shm/ring.hpp"
#include "shm/tenancy.hpp"
#include "shm/waiter.hpp"

namespace evring::daemon {
namespace {

using shm::Resource;

// The blocks of rings beyond these get huge pages. It is 8 MiB, about what a TLB covers without.
constexpr std::uint32_t kBlocksInSmallPages = 128;
constexpr auto kSlowHugePage = std::chrono::milliseconds(50);

[[noreturn]] void fail_out_of_memory() {
  base::fail(base::Code::kQuotaExceeded,
             "the daemon's arenas have reached their memory limit (limits.memory_mib)");
}

// How many entries of the log of losses have pages once so many tickets have been drawn.
std::uint32_t loss_entries_for(const shm::Arena& arena, std::uint64_t tickets) noexcept {
  const std::uint64_t all = arena.geometry().losses.count;
  return static_cast<std::uint32_t>(
      std::min(shm::round_up(std::min(tickets, all), shm::kLossBlockSize), all));
}

}  // namespace

struct Leases::Request {
  Resource resource;
  std::uint32_t lessee;
  std::uint32_t wanted;
  std::vector<std::uint32_t> granted{};
  bool out_of_memory = false;
};

ArenaUsage::ArenaUsage(const shm::Arena& arena) noexcept
    : losses(arena.header().losses_next.load()),
      loss_entries(loss_entries_for(arena, losses)),
      bytes(arena.fixed_bytes() + std::uint64_t{loss_entries} * arena.geometry().losses.stride) {
  for (const Resource resource : shm::kResources) {
    std::uint32_t& count = blocks[static_cast<std::size_t>(resource)];
    count = std::min(arena.blocks_used(resource).load(), arena.block_count(resource));
    bytes += count * arena.block_bytes(resource);
  }
}

Leases::Leases(const shm::Arena& arena, const ArenaUsage& usage, MemoryBudget& memory)
    : arena_(arena), memory_(memory), charged_(usage.bytes), loss_entries_(usage.loss_entries) {
  if (!memory.try_take(charged_)) {
    fail_out_of_memory();
  }
  for (const Resource resource : shm::kResources) {
    for (std::uint32_t block = 0; block < usage.blocks[static_cast<std::size_t>(resource)];
         ++block) {
      const std::uint32_t lessee = arena.block(resource, block).lessee.load();
      table(resource).lessees.push_back(lessee);
      table(resource).by_lessee.emplace(lessee, block);
    }
  }
}

Leases::~Leases() { memory_.give_back(charged_); }

std::vector<std::uint32_t> Leases::grant(Resource resource, std::uint32_t lessee,
                                         std::uint32_t wanted, std::uint32_t may_add) {
  Request request{resource, lessee, wanted};
  const bool rings = resource == Resource::kRings;
  reuse(request, [&](std::uint32_t block, std::uint32_t owner) {
    return owner == shm::kNoLessee && (!rings || vacant_rings(block) >= shm::kBlockSize / 4);
  });
  add(request, may_add);
  if (rings && request.granted.empty()) {
    // The limit is on events and not on leases, so a block that has a vacant ring is taken away
    // from its lessee.
    request.wanted = 1;
    reuse(request, [&](std::uint32_t block, std::uint32_t) { return vacant_rings(block) > 0; });
  }
  if (!rings && request.granted.empty()) {
    reuse(request, [&](std::uint32_t block, std::uint32_t owner) {
      return accept_offer(resource, block, owner);
    });
  }
  if (!request.granted.empty()) {
    return std::move(request.granted);
  }
  if (request.out_of_memory) {
    fail_out_of_memory();
  }
  constexpr std::array kWords = {"events", "recorders of events", "waits ahead"};
  base::fail(base::Code::kQuotaExceeded, "the domain has its limit of ",
             blocks(resource) * shm::kBlockSize, " ", kWords.at(static_cast<std::size_t>(resource)),
             " (limits.events_per_domain); close some");
}

// Grants blocks that have been leased before. Each search goes on where the last one ended, so the
// block that was granted longest ago comes first.
void Leases::reuse(Request& request, const auto& is_suitable) {
  std::uint32_t& cursor = table(request.resource).cursor;
  const std::uint32_t count = blocks(request.resource);
  for (std::uint32_t seen = 0; seen < count && request.granted.size() < request.wanted; ++seen) {
    cursor = (cursor + 1) % count;
    if (is_suitable(cursor, table(request.resource).lessees[cursor])) {
      set_lessee(request.resource, cursor, request.lessee);
      request.granted.push_back(cursor);
    }
  }
}

bool Leases::accept_offer(Resource resource, std::uint32_t block, std::uint32_t lessee) {
  if (!arena_.block(resource, block).offered_by.compare_exchange_strong(lessee, 0)) {
    return false;
  }
  clear(resource, block);
  return true;
}

void Leases::set_lessee(Resource resource, std::uint32_t block, std::uint32_t lessee) {
  Table& blocks = table(resource);
  blocks.by_lessee.erase({std::exchange(blocks.lessees[block], lessee), block});
  blocks.by_lessee.emplace(lessee, block);
  arena_.block(resource, block).offered_by.store(0);
  arena_.block(resource, block).lessee.store(lessee);
}

// Or the block's next lessee would seem to have this one's records and waits.
void Leases::clear(Resource resource, std::uint32_t block) const noexcept {
  for (std::uint32_t i = 0; i < shm::kBlockSize; ++i) {
    if (resource == Resource::kLedgers) {
      shm::assign(arena_.ledger(block * shm::kBlockSize + i), 0);
    } else if (resource == Resource::kWaiters) {
      shm::clear_wait(arena_.waiter(block * shm::kBlockSize + i));
    }
  }
}

bool Leases::try_charge(std::uint64_t bytes, const auto& reserve) noexcept {
  if (!memory_.try_take(bytes)) {
    return false;
  }
  try {
    reserve();
  } catch (const std::exception&) {
    memory_.give_back(bytes);
    return false;
  }
  charged_ += bytes;
  return true;
}

bool Leases::add_losses() noexcept {
  const std::uint32_t count = loss_entries_for(arena_, loss_entries_ + 1) - loss_entries_;
  if (!try_charge(std::uint64_t{count} * arena_.geometry().losses.stride,
                  [&] { arena_.reserve_losses(loss_entries_, count); })) {
    return false;
  }
  loss_entries_ += count;
  return true;
}

void Leases::add(Request& request, std::uint32_t may_add) {
  const std::uint64_t bytes = arena_.block_bytes(request.resource);
  for (; may_add > 0 && request.granted.size() < request.wanted &&
         blocks(request.resource) < arena_.block_count(request.resource);
       --may_add) {
    const std::uint32_t used = blocks(request.resource);
    if (!try_charge(bytes, [&] { arena_.reserve_block(request.resource, used); })) {
      request.out_of_memory = true;
      return;
    }
    if (request.resource == Resource::kRings) {
      ask_for_huge_page(used);
    }
    arena_.blocks_used(request.resource).store(used + 1);
    table(request.resource).lessees.push_back(shm::kNoLessee);
    set_lessee(request.resource, used, request.lessee);
    request.granted.push_back(used);
  }
}

// The kernel may have to compact memory first, which blocks the domain's thread. So the daemon
// stops asking after one refusal or one slow answer.
void Leases::ask_for_huge_page(std::uint32_t block) noexcept {
  if (block >= kBlocksInSmallPages && are_huge_pages_cheap_) {
    const base::Deadline slow = base::Deadline::after(kSlowHugePage);
    are_huge_pages_cheap_ = arena_.request_huge_page(block) && !slow.passed();
  }
}

std::uint32_t Leases::vacant_rings(std::uint32_t block) const noexcept {
  std::uint32_t count = 0;
  for (std::uint32_t i = 0; i < shm::kBlockSize; ++i) {
    count += shm::is_occupied({arena_, block * shm::kBlockSize + i}) ? 0 : 1;
  }
  return count;
}

std::vector<std::uint32_t> Leases::blocks_of(Resource resource, std::uint32_t lessee) const {
  const auto& by_lessee = tables_[static_cast<std::size_t>(resource)].by_lessee;
  std::vector<std::uint32_t> blocks;
  for (auto next = by_lessee.lower_bound({lessee, 0});
       next != by_lessee.end() && next->first == lessee; ++next) {
    blocks.push_back(next->second);
  }
  return blocks;
}

std::vector<std::uint32_t> Leases::entries_of(Resource resource, std::uint32_t lessee) const {
  std::vector<std::uint32_t> entries;
  for (const std::uint32_t block : blocks_of(resource, lessee)) {
    entries.resize(entries.size() + shm::kBlockSize);
    std::iota(entries.end() - shm::kBlockSize, entries.end(), block * shm::kBlockSize);
  }
  return entries;
}

std::uint64_t Leases::entries_in_use(Resource resource) const noexcept {
  std::uint64_t count = 0;
  for (std::uint32_t block = 0; block < blocks(resource); ++block) {
    const std::uint32_t lessee = tables_[static_cast<std::size_t>(resource)].lessees[block];
    count += lessee != arena_.block(resource, block).offered_by.load() ? shm::kBlockSize : 0;
  }
  return count;
}

void Leases::take_back(std::uint32_t lessee) {
  for (const Resource resource : shm::kResources) {
    for (const std::uint32_t block : blocks_of(resource, lessee)) {
      clear(resource, block);
      set_lessee(resource, block, shm::kNoLessee);
    }
  }
}

}  // namespace evring::daemon
