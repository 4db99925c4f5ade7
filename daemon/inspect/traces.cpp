#include "daemon/inspect/traces.hpp"

#include <algorithm>

namespace evring::daemon {
namespace {

// How often the journals are read, and so how late a GPU's completion can be seen.
constexpr auto kDrainPeriod = std::chrono::milliseconds(1);
constexpr auto kBatchPeriod = std::chrono::milliseconds(50);

}  // namespace

void Traces::begin(CallId call, base::Nanos duration, TraceSink& sink) {
  const Instant now = environment_.now();
  try {
    follow_arenas();
  } catch (const base::Error&) {
    stop_if_unwanted();
    throw;
  }
  if (!tracers_.empty()) {
    drain(now);
    send_batch(now);
  }
  tracers_.emplace(call, Tracer{sink, base::later(now, duration)});
  sink.send({.until = now}, 0);
}

bool Traces::cancel(CallId call) {
  const bool was_open = tracers_.erase(call) != 0;
  stop_if_unwanted();
  return was_open;
}

Instant Traces::poll(Instant now) {
  if (tracers_.empty()) {
    return base::kNever;
  }
  try {
    follow_arenas();
  } catch (const base::Error& error) {
    send_batch(now);
    for (const auto& [call, tracer] : std::exchange(tracers_, {})) {
      tracer.sink.finish(error);
    }
  }
  if (now >= next_drain_) {
    drain(now);
    const auto is_over = [this](const auto& entry) { return entry.second.ends <= batch_.until; };
    if (batch_.room() == 0 || now - last_sent_ >= kBatchPeriod ||
        std::ranges::any_of(tracers_, is_over)) {
      send_batch(now);
    }
  }
  stop_if_unwanted();
  return next_drain_;
}

void Traces::follow_arenas() {
  std::erase_if(sources_, [this](const auto& source) { return !arenas_.contains(source.first); });
  for (const HostedArena& arena : arenas_) {
    sources_.try_emplace(arena.memory.get(), arena);
  }
}

void Traces::drain(Instant now) {
  for (auto& [arena, source] : sources_) {
    source.drain(batch_);
  }
  const bool has_caught_up = batch_.room() != 0;
  next_drain_ = has_caught_up ? now + kDrainPeriod : now;
  // Clamped, or entries with false times could keep a trace from ending.
  const Instant reached = has_caught_up ? now : base::from_ns(batch_.steps.back().entry.time);
  batch_.until = std::max(batch_.until, std::clamp(reached, now - std::chrono::seconds(1), now));
}

void Traces::send_batch(Instant now) {
  for (auto next = tracers_.begin(); next != tracers_.end();) {
    const auto entry = next++;
    Tracer& tracer = entry->second;
    const bool is_last = tracer.ends <= batch_.until;
    if (!is_last && tracer.sink.is_full()) {
      tracer.missed += batch_.dropped + batch_.steps.size();
      continue;
    }
    tracer.sink.send(batch_, std::exchange(tracer.missed, 0));
    if (is_last) {
      tracer.sink.finish(std::nullopt);
      tracers_.erase(entry);
    }
  }
  batch_ = {.until = batch_.until};
  last_sent_ = now;
  for (auto& [arena, source] : sources_) {
    source.forget_batch();
  }
}

void Traces::stop_if_unwanted() {
  if (tracers_.empty()) {
    sources_.clear();
    batch_ = {};
  }
}

}  // namespace evring::daemon
