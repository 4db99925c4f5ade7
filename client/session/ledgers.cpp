#include "client/session/ledgers.hpp"

#include <algorithm>

#include "shm/ring.hpp"

namespace evring::client {
namespace {

// The ring may have moved on to another event by now, but its signals only rise.
bool owes(const Account& account) noexcept {
  return account.ring != nullptr && shm::owes(*account.ring, account.base, *account.ledger) &&
         account.ring->phase.load() == shm::kIntact;
}

}  // namespace

void Ledgers::lease_more() {
  std::unique_lock lock(mutex_);
  const std::size_t have = accounts_.size();
  lock.unlock();
  const std::vector<std::uint32_t> ledgers = slot_.lease(shm::Resource::kLedgers, have);
  lock.lock();
  for (const std::uint32_t index : ledgers) {
    Account& account = accounts_.emplace_back();
    account.ledger = &slot_.arena.ledger(index);
    closed_.push_fresh(account);
  }
}

Account& Ledgers::open(const shm::RingRef& ring, std::uint64_t base, gpu::Context* context) {
  using Verdict = ReuseQueue<Account>::Verdict;
  for (;; lease_more()) {
    const std::scoped_lock lock(mutex_);
    if (Account* account = closed_.take([](const Account& closed) {
          return owes(closed) ? Verdict::kBusy : Verdict::kTaken;
        })) {
      account->ring = &*ring;
      account->base = base;
      account->context = context;
      account->run_stream = 0;
      account->last_stream = 0;
      shm::assign(*account->ledger, ring.index());
      if (context != nullptr) {
        activate(*account);  // Now, so that its first record need not take the lock again.
      }
      return *account;
    }
  }
}

void Ledgers::close(Account* first) {
  const std::scoped_lock lock(mutex_);
  for (Account* account = first; account != nullptr; account = account->next) {
    closed_.push_used(*account);
  }
}

void Ledgers::activate(Account& account) {
  if (!account.is_active.load(std::memory_order_relaxed)) {
    active_.push_back(&account);
    account.is_active.store(true, std::memory_order_relaxed);
  }
}

bool Ledgers::stays_active(std::size_t index) noexcept {
  // A recorder claims and then reads the flag. This clears the flag and then reads `write`, which
  // that claim has released. So one of the two sees the other.
  Account& account = *active_[index];
  account.is_active.store(false);
  static_cast<void>(account.ring->write.load());
  if (account.context != nullptr && owes(account)) {
    account.is_active.store(true, std::memory_order_relaxed);
    return true;
  }
  active_[index] = active_.back();
  active_.pop_back();
  return false;
}

std::vector<Ledgers::StreamRecord> Ledgers::pending_stream_records() {
  std::vector<StreamRecord> records;
  // The lock is taken anew for each, so that a long list holds up no recorder. Entries only move
  // toward the front, so going that way skips none.
  for (std::size_t end = SIZE_MAX;; --end) {
    const std::scoped_lock lock(mutex_);
    end = std::min(end, active_.size());
    if (end == 0) {
      return records;
    }
    if (!stays_active(end - 1)) {
      continue;
    }
    const Account& account = *active_[end - 1];
    const shm::RingRef ring(slot_.arena, account.ledger->ring.load());
    for (std::uint32_t slot = 0; slot < shm::kSlots; ++slot) {
      // A claim beyond `write` is only an intent so far.
      const std::uint64_t claimed = account.ledger->claims[slot].load();
      if (claimed > ring->signals[slot].load() && claimed <= shm::last_claimed(*ring)) {
        records.push_back({ring.index(), account.base, claimed, account.context});
      }
    }
  }
}

}  // namespace evring::client
