// A client played by hand: it does to the arena what the library would, one step at a time.
#pragma once

#include <fcntl.h>
#include <linux/futex.h>

#include "daemon/runtime/domain.hpp"
#include "shm/tenancy.hpp"
#include "shm/waiter.hpp"

namespace evring::daemon {

inline base::UniqueFd descriptor_of(const shm::Arena& arena) {
  return base::UniqueFd(base::checked(fcntl(arena.fd(), F_DUPFD_CLOEXEC, 0), "duplicate"));
}

struct FakeEvent {
  shm::RingRef ring;
  std::uint64_t base;

  [[nodiscard]] shm::Handle handle() const { return {ring.arena().id(), ring.index(), 0, base}; }
  [[nodiscard]] bool is_broken() const { return ring->phase.load() == shm::kReleased; }
  [[nodiscard]] shm::Word64& signal(std::uint64_t sequence) const {
    return ring->signals[shm::slot_of(base + sequence)];
  }
  // As a GPU does it: a plain store, which wakes nobody.
  void complete(std::uint64_t sequence) const { signal(sequence) = base + sequence; }
};

class FakeClient {
 public:
  // It leaves no hints by itself, whatever `features` says.
  explicit FakeClient(Domain& domain, std::uint64_t features = 0)
      : FakeClient(domain, domain.attach(std::nullopt, {.version = "", .features = features})) {}

  [[nodiscard]] const shm::Arena& arena() const { return arena_; }
  [[nodiscard]] std::uint32_t index() const { return client_; }
  [[nodiscard]] std::int32_t pid() const { return static_cast<std::int32_t>(1000 + client_); }

  std::vector<std::uint32_t> lease(shm::Resource resource, std::uint32_t blocks) {
    return domain_.lease(arena_.id(), client_, static_cast<std::uint32_t>(resource), blocks);
  }

  FakeEvent create() {
    for (;;) {
      const shm::RingRef ring(arena_, next(shm::Resource::kRings));
      if (!shm::is_occupied(ring)) {
        ring.holders().add(client_);
        return {ring, shm::try_create(ring, client_, {})};
      }
    }
  }

  FakeEvent create(const std::string& name) {
    const FakeEvent event = create();
    domain_.events().bind_name(name, event.handle());
    return event;
  }

  void hold(const FakeEvent& event) const { event.ring.holders().add(client_); }
  void close(const FakeEvent& event) const { event.ring.holders().remove(client_); }
  void produce(const FakeEvent& event) const { event.ring.producers().add(client_); }

  // Leaves the record pending.
  void record(const FakeEvent& event, shm::Recorder recorder) {
    shm::Ledger& ledger = arena_.ledger(next(shm::Resource::kLedgers));
    shm::assign(ledger, event.ring.index());
    shm::publish(*event.ring, shm::claim(*event.ring, event.base, ledger, recorder).position);
  }

  void wait_ahead(const FakeEvent& event, std::uint64_t sequence, Instant now, base::Nanos limit,
                  std::uint32_t flags = 0, std::uint32_t kind = shm::kStreamWaiter) {
    shm::post_wait(
        arena_, arena_.waiter(next(shm::Resource::kWaiters)),
        {kind, event.ring.index(), event.base, event.base + sequence, now, now + limit, flags});
  }

  [[nodiscard]] shm::Client& slot() const { return arena_.client(client_); }
  void die() const { arena_.client(client_).life = FUTEX_OWNER_DIED; }

 private:
  FakeClient(Domain& domain, const AttachResult& attached)
      : domain_(domain),
        arena_(descriptor_of(*domain.arenas().require(attached.arena).memory)),
        client_(attached.admission.client) {
    arena_.client(client_).life = FUTEX_WAITERS | pid();
    shm::store(arena_.client(client_).identity, {pid(), "fake", ""});
  }

  std::uint32_t next(shm::Resource resource) {
    std::uint32_t& index = next_.at(static_cast<std::size_t>(resource));
    if (index % shm::kBlockSize == 0) {
      index = lease(resource, 1).front() * shm::kBlockSize;
    }
    return index++;
  }

  Domain& domain_;
  shm::Arena arena_;
  std::uint32_t client_;
  std::array<std::uint32_t, shm::kResources.size()> next_{};
};

}  // namespace evring::daemon
