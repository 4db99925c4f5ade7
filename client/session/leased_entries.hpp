#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "client/session/client_slot.hpp"
#include "client/session/reuse_queue.hpp"

namespace evring::client {

// What LeasedEntries keeps in each entry.
struct LeasedEntry {
  // Of a block, which is idle while none of its entries is taken.
  struct Use {
    std::uint32_t taken = 0;
    bool is_offered = false;
  };

  std::uint32_t index = 0;  // In the arena's table.
  bool is_queued = false;
  Use* block = nullptr;
};

// This process's entries in the table of ledgers or of waiters. It offers the blocks that it can
// spare (shm::Block::offered_by), so that a past peak here cannot lock other processes out. Unless
// the daemon has taken one, getting it back needs no call. The caller's mutex covers all of this.
//
// An Entry is a LeasedEntry. Its is_free() says whether one that has been put back can be reused.
template <class Entry>
class LeasedEntries {
 public:
  LeasedEntries(const ClientSlot& slot, shm::Resource resource)
      : slot_(slot), resource_(resource) {}

  // Unlocks while it waits for the daemon.
  template <class Mutex>
  void lease_more(std::unique_lock<Mutex>& lock) {
    const std::size_t have = blocks_kept_ * shm::kBlockSize;
    lock.unlock();
    const std::vector<std::uint32_t> indices = slot_.lease(resource_, have);
    lock.lock();
    for (std::size_t i = 0; i < indices.size(); i += shm::kBlockSize) {
      const std::uint32_t block = indices[i] / shm::kBlockSize;
      slot_.arena.block(resource_, block).offered_by.store(0);  // evringd 0.1 leaves a dead one's.
      keep(block);
    }
  }

  // Null when it is time to lease more.
  Entry* take() {
    Entry* entry = nullptr;
    do {
      entry = queue_.take(try_take);
    } while (entry == nullptr && withdraw_an_offer());
    return entry;
  }

  void put_back(Entry& entry) {
    entry.is_queued = true;
    queue_.push_used(entry);
    if (--entry.block->taken == 0 && blocks_kept_ > kBlocksAlwaysKept) [[unlikely]] {
      offer_if_free(entry.index / shm::kBlockSize);
    }
  }

 private:
  using Attempt = typename ReuseQueue<Entry>::Attempt;

  struct Block {
    LeasedEntry::Use use;
    std::array<Entry, shm::kBlockSize> entries;
  };

  static constexpr std::size_t kBlocksAlwaysKept = 2;

  static Attempt try_take(Entry& entry) noexcept {
    if (entry.block->is_offered) {
      entry.is_queued = false;
      return Attempt::kDropped;
    }
    if (!entry.is_free()) {
      return Attempt::kBusy;
    }
    entry.is_queued = false;
    ++entry.block->taken;
    return Attempt::kTaken;
  }

  void keep(std::uint32_t index) {
    Block& block = blocks_[index];
    block.use.is_offered = false;
    ++blocks_kept_;
    for (std::uint32_t i = 0; i < shm::kBlockSize; ++i) {
      Entry& entry = block.entries[i];
      entry.index = index * shm::kBlockSize + i;
      entry.block = &block.use;
      if (!std::exchange(entry.is_queued, true)) {
        queue_.push_fresh(entry);
      }
    }
  }

  void offer_if_free(std::uint32_t index) {
    Block& block = blocks_.at(index);
    if (std::ranges::all_of(block.entries, &Entry::is_free)) {
      offered_.push_back(index);
      block.use.is_offered = true;
      --blocks_kept_;
      slot_.arena.block(resource_, index).offered_by.store(slot_.client + 1);
    }
  }

  bool withdraw_an_offer() {
    while (!offered_.empty()) {
      const std::uint32_t index = offered_.back();
      offered_.pop_back();
      if (std::uint32_t own = slot_.client + 1;
          slot_.arena.block(resource_, index).offered_by.compare_exchange_strong(own, 0)) {
        keep(index);
        return true;
      }
    }
    return false;
  }

  const ClientSlot& slot_;
  const shm::Resource resource_;
  std::unordered_map<std::uint32_t, Block>
      blocks_;  // Never erased, so entries stay where they are.
  std::size_t blocks_kept_ = 0;
  std::vector<std::uint32_t> offered_;
  ReuseQueue<Entry> queue_;
};

}  // namespace evring::client
