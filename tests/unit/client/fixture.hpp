// The client's parts on an arena of their own, with the test in the places of the daemon and the
// GPU.
#pragma once

#include <gtest/gtest.h>

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/append_list.hpp"
#include "client/session/session.hpp"
#include "gpu/context.hpp"
#include "shm/breaking.hpp"
#include "tests/support/wait.hpp"

namespace evring::client::test {

using evring::test::eventually;
using evring::test::kHangGuard;

// For the parts whose threads are never joined, and for whatever those use.
template <class T, class... Arguments>
T& make_for_good(Arguments&&... arguments) {
  static auto* const made = new base::AppendList<T>;
  return made->emplace(std::forward<Arguments>(arguments)...);
}

// A context with no streams: the test writes the signals.
class FakeContext final : public gpu::Context {
 public:
  FakeContext() : Context(kDevice) {}

  bool fail() noexcept override {
    has_failed = true;
    return true;
  }
  std::optional<std::string> find_fault() override {
    return has_failed ? std::optional<std::string>("the context failed") : std::nullopt;
  }

  void enqueue(void*, std::span<const gpu::Operation>) override {}
  void pin(void* /*memory*/, std::size_t /*size*/) override {}
  void unpin(void* /*memory*/) noexcept override {}
  void copy(void*, void*, const void*, std::size_t, bool) override {}
  void prepare() override {}
  void enqueue_stamp(void*, gpu::Location, std::uint64_t) override {}
  void enqueue_verdict(void*, gpu::Verdict, std::uint32_t*) override {}
  void enqueue_store(void*, std::uint32_t*, std::uint32_t) override {}

  std::atomic<bool> has_failed = false;

 private:
  static constexpr gpu::Device kDevice{};

  std::uint64_t register_memory(void*, std::size_t) override { return 0; }
};

class Parts : public testing::Test {
 protected:
  Parts() {
    session_.slot.arena.header().has_gatekeeper = 1;
    session_.take_first_leases();
  }

  Hold& new_event() { return session_.holds.create({}); }

  // Claims and publishes the event's next record, on the host if there is no context.
  Record make_record(Hold& hold, gpu::Context* context = nullptr) {
    const std::scoped_lock lock(hold.record_mutex);
    RecorderState& recorder = session_.holds.recorder_for(hold, context);
    const shm::Claim claim =
        shm::claim(*hold.ring, hold.base, *recorder.ledger,
                   context != nullptr ? shm::Recorder::kGpu : shm::Recorder::kHost);
    EXPECT_EQ(claim.result, shm::Claim::kClaimed);
    if (context != nullptr) {
      session_.ledgers.note_active(recorder);
    }
    shm::publish(*hold.ring, claim.position);
    return {&hold, claim.position};
  }

  static void complete(const Record& record) {
    shm::complete(*record.ring(), record.position);
    shm::notify(record.ring());
  }

  // What the daemon does, with the death of `culprit` as the cause unless there is one already.
  void break_event(const Hold& hold, std::int32_t culprit = 77) const {
    shm::request_break(hold.ring, {base::Code::kProducerLost, "it died", {culprit, "", ""}});
    shm::mark_broken(*hold.ring, hold.base);
    shm::shut_gates(session_.slot.shared());
    shm::release_waiters(hold.ring);
  }

  [[nodiscard]] std::uint32_t blocks_leased(shm::Resource resource) const {
    return session_.slot.arena.blocks_used(resource);
  }

  bool is_daemon_away_ = false;
  base::AppendList<Session>& sessions_ = make_for_good<base::AppendList<Session>>();
  Session& session_ = sessions_.emplace(ClientSlot{
      shm::Arena::create({.events = 4096, .clients = 8}), 0, std::bind_front(&Parts::lease, this)});
  FakeContext& context_ = make_for_good<FakeContext>();

 private:
  [[nodiscard]] std::vector<std::uint32_t> lease(const ClientSlot& slot, shm::Resource resource,
                                                 std::uint32_t count) const {
    if (is_daemon_away_) {
      base::fail(base::Code::kUnavailable, "the daemon is away");
    }
    std::vector<std::uint32_t> blocks;
    while (blocks.size() < count) {
      const std::uint32_t block = blocks.emplace_back(slot.arena.blocks_used(resource)++);
      slot.arena.reserve_block(resource, block);
      slot.arena.block(resource, block).lessee = slot.client + 1;
    }
    return blocks;
  }
};

}  // namespace evring::client::test
