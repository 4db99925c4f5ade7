#include "client/core/ledgers.hpp"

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
  const std::vector<std::uint32_t> blocks = seat_.lease(shm::Resource::kLedgers, have);
  lock.lock();
  for (const std::uint32_t block : blocks) {
    for (std::uint32_t i = 0; i < shm::kBlockSize; ++i) {
      closed_.push_fresh(
          accounts_.emplace_back(Account{&seat_.arena.ledger(block * shm::kBlockSize + i)}));
    }
  }
}

Account& Ledgers::open(const shm::RingRef& ring, std::uint64_t base, gpu::Context* context) {
  using Verdict = ReuseQueue<Account>::Verdict;
  for (;; lease_more()) {
    const std::scoped_lock lock(mutex_);
    if (Account* account = closed_.take([](const Account& closed) {
          return owes(closed) ? Verdict::kBusy : Verdict::kTaken;
        })) {
      *account = {account->ledger, &*ring, base, context};
      shm::assign(*account->ledger, ring.index());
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

std::vector<Ledgers::Debt> Ledgers::stream_debts() {
  std::vector<Debt> debts;
  // The lock is taken anew for each, so that a large table holds up no recorder.
  for (std::size_t i = 0;; ++i) {
    const std::scoped_lock lock(mutex_);
    if (i >= accounts_.size()) {
      return debts;
    }
    const Account& account = accounts_[i];
    if (account.context == nullptr || !owes(account)) {
      continue;
    }
    const shm::RingRef ring(seat_.arena, account.ledger->ring.load());
    for (std::uint32_t slot = 0; slot < shm::kSlots; ++slot) {
      // A claim beyond `write` is only an intent so far.
      const std::uint64_t claimed = account.ledger->claims[slot].load();
      if (claimed > ring->signals[slot].load() && claimed <= (ring->write.load() & ~shm::kStop)) {
        debts.push_back({ring, account.base, claimed, account.context});
      }
    }
  }
}

}  // namespace evring::client
