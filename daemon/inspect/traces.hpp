#pragma once

#include <map>
#include <optional>

#include "daemon/arena/arenas.hpp"
#include "daemon/events/pending_calls.hpp"
#include "daemon/inspect/trace_source.hpp"

namespace evring::daemon {

// Where a trace goes. It is not used after finish().
class TraceSink {
 public:
  virtual ~TraceSink() = default;
  // Whether its reader has fallen so far behind that it should get nothing for now.
  virtual bool is_full() = 0;
  // `missed` counts the steps that were not sent while it was full.
  virtual void send(const TraceBatch& batch, std::uint64_t missed) = 0;
  virtual void finish(const std::optional<base::Error>& error) = 0;
};

// A domain's open traces. Its arenas' journals are on while there is one.
class Traces {
 public:
  Traces(const DomainEnvironment& environment, Arenas& arenas)
      : environment_(environment), arenas_(arenas) {}

  // Throws if it cannot begin.
  void begin(CallId call, base::Nanos duration, TraceSink& sink);
  // Drops the call without an answer. False if it has been answered.
  bool cancel(CallId call);

  // Returns when to call again. A new arena's journal is on once this has been called.
  Instant poll(Instant now);

  [[nodiscard]] bool empty() const noexcept { return tracers_.empty(); }

 private:
  struct Tracer {
    TraceSink& sink;
    Instant ends;
    std::uint64_t missed = 0;
  };

  void follow_arenas();
  void drain(Instant now);
  void send_batch(Instant now);
  void stop_if_unwanted();

  const DomainEnvironment& environment_;
  Arenas& arenas_;
  std::map<CallId, Tracer> tracers_;
  std::map<const shm::Arena*, TraceSource> sources_;
  TraceBatch batch_;
  Instant next_drain_;
  Instant last_sent_;
};

}  // namespace evring::daemon
