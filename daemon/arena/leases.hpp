#pragma once

#include <array>
#include <cstdint>
#include <set>
#include <utility>
#include <vector>

#include "daemon/arena/domain_environment.hpp"
#include "shm/arena.hpp"

namespace evring::daemon {

// What a block's `lessee` word holds while this client leases it.
constexpr std::uint32_t lessee_of(std::uint32_t client) noexcept { return client + 1; }

// What an arena's header says has been leased. Clients can write to the header, so it is read once
// and clamped to the arena's size.
struct ArenaUsage {
  explicit ArenaUsage(const shm::Arena& arena) noexcept;

  std::array<std::uint32_t, shm::kResources.size()> blocks{};
  std::uint64_t losses;        // How many losses have ever been logged.
  std::uint32_t loss_entries;  // How many entries of their log have pages.
  std::uint64_t bytes;
};

// An arena's blocks of rings, ledgers, waiters and losses, and the memory behind them. Reading an
// untouched page of the arena would allocate it, so every scan stops at the counts kept here, which
// cover only memory that is charged to the budget.
class Leases {
 public:
  // Throws kQuotaExceeded if the arena as it stands does not fit into the budget.
  Leases(const shm::Arena& arena, const ArenaUsage& usage, MemoryBudget& memory);
  Leases(const Leases&) = delete;
  Leases& operator=(const Leases&) = delete;
  ~Leases();

  // Leases from 1 to `wanted` blocks, of which at most `may_add` have never been used before.
  // Throws kQuotaExceeded.
  std::vector<std::uint32_t> grant(shm::Resource resource, std::uint32_t lessee,
                                   std::uint32_t wanted, std::uint32_t may_add);

  // The index of each entry in the blocks that `lessee` has leased.
  [[nodiscard]] std::vector<std::uint32_t> entries_of(shm::Resource resource,
                                                      std::uint32_t lessee) const;
  void take_back(std::uint32_t lessee);
  // Those in blocks that are leased and not offered.
  [[nodiscard]] std::uint64_t entries_in_use(shm::Resource resource) const noexcept;

  // Gives pages to the next block of the log of losses, unless memory has run out.
  [[nodiscard]] bool add_losses() noexcept;
  [[nodiscard]] std::uint32_t loss_entries() const noexcept { return loss_entries_; }

  [[nodiscard]] std::uint32_t blocks(shm::Resource resource) const noexcept {
    return static_cast<std::uint32_t>(tables_[static_cast<std::size_t>(resource)].lessees.size());
  }
  [[nodiscard]] std::uint32_t rings() const noexcept {
    return blocks(shm::Resource::kRings) * shm::kBlockSize;
  }
  [[nodiscard]] std::uint64_t memory_bytes() const noexcept { return charged_; }

 private:
  struct Request;

  // The blocks of one resource. Clients can write to the arena, so the daemon goes by this copy.
  struct Table {
    std::vector<std::uint32_t> lessees;
    std::set<std::pair<std::uint32_t, std::uint32_t>> by_lessee;
    std::uint32_t cursor = 0;
  };

  [[nodiscard]] Table& table(shm::Resource resource) noexcept {
    return tables_[static_cast<std::size_t>(resource)];
  }
  [[nodiscard]] std::vector<std::uint32_t> blocks_of(shm::Resource resource,
                                                     std::uint32_t lessee) const;
  void set_lessee(shm::Resource resource, std::uint32_t block, std::uint32_t lessee);
  void clear(shm::Resource resource, std::uint32_t block) const noexcept;
  bool accept_offer(shm::Resource resource, std::uint32_t block, std::uint32_t lessee);
  void reuse(Request& request, const auto& is_suitable);
  void add(Request& request, std::uint32_t may_add);
  bool try_charge(std::uint64_t bytes, const auto& reserve) noexcept;
  void ask_for_huge_page(std::uint32_t block) noexcept;
  [[nodiscard]] std::uint32_t vacant_rings(std::uint32_t block) const noexcept;

  const shm::Arena& arena_;
  MemoryBudget& memory_;
  std::uint64_t charged_;
  std::array<Table, shm::kResources.size()> tables_;
  std::uint32_t loss_entries_;
  bool are_huge_pages_cheap_ = true;
};

}  // namespace evring::daemon
