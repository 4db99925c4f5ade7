#pragma once

#include "base/append_list.hpp"
#include "client/session/session.hpp"
#include "client/wait/host_wait.hpp"

namespace evring::client {

// Waits for the stream records that are pending now. False if the deadline came first.
[[nodiscard]] inline bool flush(const base::AppendList<Session>& sessions,
                                base::Deadline deadline) {
  bool is_in_time = true;
  sessions.for_each([&](Session& session) {
    session.for_each_stream_record(nullptr, [&](const Record& record) {
      is_in_time = is_in_time &&
                   await_outcome(record, EVRING_WAIT_ADAPTIVE, deadline) != shm::Outcome::kPending;
    });
  });
  return is_in_time;
}

}  // namespace evring::client
