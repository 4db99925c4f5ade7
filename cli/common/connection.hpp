// Calls to the daemon's services, with gRPC kept out of sight.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/clock.hpp"
#include "evring/v1/event_service.pb.h"
#include "evring/v1/trace_service.pb.h"

namespace evring::cli {

// Every failure is a base::Error. The daemon has $EVRING_DAEMON_TIMEOUT seconds for each call.
class Connection {
 public:
  // Fails at once if nothing listens there.
  explicit Connection(std::string socket);
  ~Connection();

  // These change nothing, so they are repeated while the daemon is away.
  v1::Event call(const v1::GetEventRequest& request);
  v1::ListEventsResponse call(const v1::ListEventsRequest& request);
  v1::ListClientsResponse call(const v1::ListClientsRequest& request);
  v1::ListWaitsResponse call(const v1::ListWaitsRequest& request);
  v1::Record call(const v1::QueryEventRequest& request);
  v1::Status call(const v1::GetStatusRequest& request);

  // These are sent once.
  v1::Event call(const v1::CreateEventRequest& request);
  v1::DeleteEventResponse call(const v1::DeleteEventRequest& request);
  v1::Record call(const v1::RecordEventRequest& request);
  v1::Event call(const v1::AbortEventRequest& request);
  v1::AbortClientsResponse call(const v1::AbortClientsRequest& request);

  // Returns nothing once the request's timeout has passed, or if the daemon goes away.
  std::optional<v1::Record> wait(const v1::WaitEventRequest& request);

  // Returns when the daemon ends the watch. Passing the deadline is a Timeout.
  void watch(const v1::WatchEventsRequest& request, base::Deadline deadline,
             const std::function<void(const v1::EventChange&)>& on_change);

  // Returns when the daemon ends the trace, or `on_batch` returns false.
  void trace(const v1::TraceRequest& request,
             const std::function<bool(const v1::TraceBatch&)>& on_batch);

 private:
  class Transport;
  std::unique_ptr<Transport> transport_;
};

}  // namespace evring::cli
