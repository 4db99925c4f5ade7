#include "daemon/runtime/snapshot.hpp"

#include <algorithm>

namespace evring::daemon {
namespace {

constexpr auto kSnapshotTimeout = std::chrono::seconds(1);

}  // namespace

std::map<std::string, std::optional<DomainSnapshot>> SnapshotTaker::take() {
  const auto is_ready = [](const std::future<Reply>& reply, base::Instant until) {
    return reply.wait_until(until) == std::future_status::ready;
  };
  std::erase_if(unanswered_, [&](const auto& late) { return is_ready(late.second, {}); });
  std::map<std::string, std::optional<DomainSnapshot>> all;
  for (const DomainPtr& domain : registry_.all()) {
    const std::string& name = domain->environment().domain;
    all.emplace(name, std::nullopt);
    if (!unanswered_.contains(name)) {
      const auto question = std::make_shared<std::packaged_task<Reply(Domain&)>>(reply_of);
      unanswered_.emplace(name, question->get_future());
      domain->post([question](Domain& inside) { (*question)(inside); });
    }
  }
  const base::Instant until = base::Clock::now() + kSnapshotTimeout;
  for (auto& [name, snapshot] : all) {
    if (is_ready(unanswered_.at(name), until)) {
      snapshot = complete(unanswered_.extract(name).mapped().get());
    }
  }
  return all;
}

SnapshotTaker::Reply SnapshotTaker::reply_of(Domain& domain) {
  Reply reply;
  reply.snapshot.breaks = domain.breaks();
  if (const auto waits = domain.inspector().waits_in_progress(); !waits.empty()) {
    reply.snapshot.waits = waits.size();
    reply.snapshot.oldest_wait =
        base::Clock::now() - std::ranges::min(waits, {}, &WaitInProgress::since).since;
  }
  for (const HostedArena& arena : domain.arenas()) {
    reply.snapshot.clients += arena.clients.occupied();
    reply.snapshot.buffers += arena.buffers.usage();
    reply.snapshot.retired_rings += arena.retired.size();
    reply.snapshot.recorders += arena.leases.entries_in_use(shm::Resource::kLedgers);
    reply.snapshot.wait_entries += arena.leases.entries_in_use(shm::Resource::kWaiters);
    reply.snapshot.memory_bytes += arena.leases.memory_bytes();
    reply.rings.push_back({arena.memory, arena.leases.rings()});
  }
  return reply;
}

DomainSnapshot SnapshotTaker::complete(Reply reply) {
  for (const Rings& rings : reply.rings) {
    const std::shared_ptr<const shm::Arena> arena = rings.arena.lock();
    for (std::uint32_t index = 0; arena && index < rings.count; ++index) {
      const RingSummary event = summary_of({*arena, index});
      reply.snapshot.events += event.is_in_use ? 1 : 0;
      reply.snapshot.pending_records += event.pending;
    }
  }
  return std::move(reply.snapshot);
}

}  // namespace evring::daemon
