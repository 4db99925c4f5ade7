#include "relay/exports.hpp"

#include <algorithm>
#include <span>

#include "base/error.hpp"
#include "relay/messages.hpp"

namespace evring::relay {
namespace {

// An honest follower names an event that has been forgotten only just after a long outage.
constexpr int kMostStrays = 4096;

// No record can come any more. A close would say that all is well, which only a group can vouch
// for, since a death would have broken it.
wire::Failure desertion(const wire::Description& description) {
  wire::Failure failure;
  failure.set_cause(description.group().empty() ? EVRING_ABORTED : EVRING_PRODUCER_CLOSED);
  failure.set_reason("no process of its own host has it open any more");
  *failure.mutable_culprit() = description.recorder();
  return failure;
}

}  // namespace

void Exports::add(EventId id, std::unique_ptr<LocalEvent> event) {
  const auto [entry, is_new] = exports_.try_emplace(id);
  Export& shared = entry->second;
  if (is_new) {
    ++live_;
    shared.state.set_id(id);
    shared.description = event->describe();
    groups_.insert(shared.description.group());
    shared.event = std::move(event);
    shared.event->on_news = [this, &shared](bool is_routine) {
      return look_at(shared, is_routine);
    };
    look_at(shared, false);
  }
  announce(id, /*describes=*/true, /*is_urgent=*/true);
}

bool Exports::look_at(Export& shared, bool is_routine) {
  if (!shared.event) {
    return false;
  }
  wire::State& state = shared.state;
  const evring_progress now = shared.event->progress();
  std::array<std::uint64_t, std::size(evring_progress{}.beyond)> storage{};
  const std::span beyond(storage.begin(),
                         std::ranges::remove_copy(now.beyond, storage.begin(), 0).out);
  const bool has_moved = now.made != state.made() || now.completed != state.completed() ||
                         !std::ranges::equal(beyond, state.beyond());
  if (has_moved) {
    state.set_made(now.made);
    state.set_completed(now.completed);
    state.mutable_beyond()->Assign(beyond.begin(), beyond.end());
    announce(state.id(), /*describes=*/false, /*is_urgent=*/true);
  }
  if (now.is_broken || now.is_unused) {
    end(shared, now.is_broken ? shared.event->failure() : desertion(shared.description));
    return true;
  }
  if (is_routine) {
    const wire::Description current = shared.event->describe();
    if (current.recorder().SerializeAsString() !=
            shared.description.recorder().SerializeAsString() ||
        current.is_producer() != shared.description.is_producer()) {
      *shared.description.mutable_recorder() = current.recorder();
      shared.description.set_is_producer(current.is_producer());
      announce(state.id(), /*describes=*/true, /*is_urgent=*/false);
    }
  }
  return has_moved;
}

void Exports::end(Export& shared, wire::Failure failure) {
  const std::string& group = shared.description.group();
  // Every node hears of a group's failure from the culprit's own. If all passed it on at once,
  // their messages would hold up that first word.
  const bool is_second_hand =
      !group.empty() && failure.culprit().host() != host_ && failure.cause() != EVRING_PEER_LOST;
  if (failure.cause() == EVRING_PRODUCER_CLOSED) {
    groups_.erase(groups_.find(group));
  }
  *shared.state.mutable_failure() = std::move(failure);
  shared.event.reset();
  --live_;
  ended_.emplace(base::Clock::now(), shared.state.id());
  announce(shared.state.id(), /*describes=*/false, !is_second_hand);
}

void Exports::announce(EventId id, bool describes, bool is_urgent) {
  for (Outbox* outbox : outboxes_) {
    outbox->due_[id].describes |= describes;
    outbox->is_urgent_ |= is_urgent;
  }
}

void Exports::subscribe(Outbox& outbox) {
  outboxes_.insert(&outbox);
  outbox.is_urgent_ = true;
  for (const auto& [id, shared] : exports_) {
    outbox.due_[id].describes = true;
  }
}

void Exports::apply(const wire::Request& request, Outbox& outbox) {
  const auto find = [&](EventId id) {
    const auto found = exports_.find(id);
    if (found == exports_.end() && ++outbox.strays_ > kMostStrays) {
      base::fail(base::Code::kPermissionDenied, "it keeps naming events that are not shared");
    }
    return found != exports_.end() ? &found->second : nullptr;
  };
  for (const auto& [id, failure] : request.failures()) {
    validate(failure);
    if (Export* shared = find(id); shared != nullptr && shared->event) {
      shared->event->fail(failure);
    }
  }
  for (const auto& [id, number] : request.refreshes()) {
    if (Export* shared = find(id)) {
      look_at(*shared, false);
      outbox.due_[id].refreshed = std::max(outbox.due_[id].refreshed, number);
      outbox.is_urgent_ = true;
    }
  }
}

void Exports::fill(wire::Batch& batch, Outbox& outbox) {
  auto next = outbox.due_.lower_bound(outbox.next_);
  while (!outbox.due_.empty() && batch.states_size() < kMostPerMessage) {
    next = next != outbox.due_.end() ? next : outbox.due_.begin();
    const auto [id, due] = *next;
    next = outbox.due_.erase(next);
    outbox.next_ = id + 1;
    if (const auto shared = exports_.find(id); shared != exports_.end()) {
      wire::State& state = *batch.add_states() = shared->second.state;
      state.set_refreshed(due.refreshed);
      if (due.describes) {
        *state.mutable_description() = shared->second.description;
      }
    }
  }
  outbox.is_urgent_ = !outbox.due_.empty();
}

void Exports::forget_ended_before(base::Instant time) {
  for (; !ended_.empty() && ended_.begin()->first < time; ended_.erase(ended_.begin())) {
    const auto shared = exports_.extract(ended_.begin()->second);
    if (shared.mapped().state.failure().cause() != EVRING_PRODUCER_CLOSED) {
      groups_.erase(groups_.find(shared.mapped().description.group()));
    }
  }
}

}  // namespace evring::relay
