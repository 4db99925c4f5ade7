#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "base/error.hpp"
#include "daemon/arena/domain_environment.hpp"
#include "daemon/arena/pin.hpp"
#include "daemon/events/call_table.hpp"
#include "shm/notes.hpp"

namespace evring::daemon {

// How a call that is answered later ends, once: `succeed` gets the handle of the event, or of the
// record.
struct Answer {
  std::function<void(const shm::Handle&)> succeed;
  std::function<void(const base::Error&)> fail;
};

// A process that waits for a name to appear. The library splits a long wait into a series of calls.
struct NameWaiter {
  shm::ProcessInfo process{};
  base::Nanos waited{};  // In its earlier calls.
  bool goes_on = false;  // It calls again if this call times out.
};

// The calls that wait for a record or for a name. None of them takes a thread.
class PendingCalls {
 public:
  struct RecordWait {
    Pin event;
    std::uint64_t sequence;
    Instant since;
    base::Nanos timeout;
    Answer answer;
    shm::ProcessInfo caller;
  };
  struct NameWait {
    std::string name;
    Instant since;
    Answer answer;
    NameWaiter waiter;
  };

  explicit PendingCalls(const DomainEnvironment& environment) : environment_(environment) {}

  void for_record(CallId call, const Pin& event, std::uint64_t sequence, base::Nanos timeout,
                  Answer answer, const shm::ProcessInfo& caller);
  void for_name(CallId call, const std::string& name, base::Nanos timeout, Answer answer,
                const NameWaiter& waiter);

  bool cancel(CallId call) { return records_.erase(call) || names_.erase(call); }
  void name_appeared(const std::string& name, const Pin& event);
  // Ends the waits on an event that nobody is left to record on.
  void event_deleted(const Pin& event);

  // These make the next poll() look at the waits on a ring, or on all.
  void note_change(const shm::RingRef& ring);
  void note_change_of_all();

  // Answers what can be answered, and returns when to call again if nothing wakes the daemon.
  Instant poll(Instant now);

  [[nodiscard]] std::size_t size() const noexcept {
    return record_waits().size() + name_waits().size();
  }
  [[nodiscard]] const std::map<CallId, RecordWait>& record_waits() const noexcept {
    return records_.all();
  }
  [[nodiscard]] const std::map<CallId, NameWait>& name_waits() const noexcept {
    return names_.all();
  }
  [[nodiscard]] const std::map<CallId, NameWait>& between_calls() const noexcept {
    return between_calls_.all();
  }

 private:
  // Answers the wait if it is over, and otherwise returns when to check it again.
  static std::optional<Instant> check(const RecordWait& wait, Instant now);

  const DomainEnvironment& environment_;
  CallTable<const shm::Ring*, RecordWait> records_;
  CallTable<std::string, NameWait> names_;
  // Calls that timed out, and whose waiters will call again. They are kept so that a list of waits
  // shows a series of calls without gaps.
  CallTable<std::string, NameWait> between_calls_;
};

base::Error no_such_name(const std::string& name);

}  // namespace evring::daemon
