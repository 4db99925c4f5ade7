#include "cli/commands.hpp"

#include <google/protobuf/util/time_util.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <evring/evring.hpp>

#include "base/clock.hpp"
#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/connection.hpp"
#include "cli/output.hpp"
#include "cli/table.hpp"

namespace evring::cli {
namespace {

using google::protobuf::util::TimeUtil;

Connection connect(const Arguments& arguments) {
  return Connection(arguments.socket.empty() ? socket_path() : arguments.socket);
}

template <class Request>
Request make_request(const Arguments& arguments) {
  Request request;
  request.set_domain(arguments.domain);
  if constexpr (requires { request.handle(); }) {
    if (!arguments.handle.empty()) {
      request.set_handle(arguments.handle);
    } else if (!arguments.name.empty()) {
      request.set_name(arguments.name);
    }
  }
  if constexpr (requires { request.sequence(); }) {
    request.set_sequence(arguments.sequence);
  }
  if constexpr (requires { request.name_prefix(); }) {
    request.set_name_prefix(arguments.prefix);
  }
  return request;
}

template <class Reply>
ExitCode print(const Arguments& arguments, const Reply& reply) {
  write_out(arguments.json ? to_json(reply) : to_text(reply));
  return ExitCode::kSuccess;
}

// A command that is one call and no more.
template <class Request>
ExitCode forward(const Arguments& arguments) {
  return print(arguments, connect(arguments).call(make_request<Request>(arguments)));
}

ExitCode create(const Arguments& arguments) {
  if (arguments.socket.empty()) {
    attach();  // Starts the embedded daemon if there is no other.
  }
  auto request = make_request<v1::CreateEventRequest>(arguments);
  request.set_name(arguments.name);
  request.set_group(arguments.group);
  request.set_label(arguments.label);
  const v1::Event event = connect(arguments).call(request);
  write_out(arguments.json ? to_json(event) : event.handle() + '\n');
  return ExitCode::kSuccess;
}

ExitCode query(const Arguments& arguments) {
  const v1::Record record = connect(arguments).call(make_request<v1::QueryEventRequest>(arguments));
  print(arguments, record);
  return record.state() == v1::Record::COMPLETED ? ExitCode::kSuccess : ExitCode::kPending;
}

// Binds to a handle and a sequence first. After a restart of the daemon the wait is then still for
// the same record, even if later ones have been made or the name has passed to another event.
ExitCode wait(const Arguments& arguments) {
  const auto deadline = base::Deadline::after(arguments.timeout);
  Connection daemon = connect(arguments);
  Arguments bound = arguments;
  if (bound.handle.empty()) {
    bound.handle = daemon.call(make_request<v1::GetEventRequest>(arguments)).handle();
  }
  while (true) {
    const v1::Record record = daemon.call(make_request<v1::QueryEventRequest>(bound));
    if (record.state() == v1::Record::COMPLETED) {
      return print(arguments, record);
    }
    if (deadline.passed()) {
      base::fail(base::Code::kTimeout, "record ", record.sequence(), " did not complete within ",
                 base::seconds_text(arguments.timeout));
    }
    bound.sequence = record.sequence();
    auto request = make_request<v1::WaitEventRequest>(bound);
    if (deadline.at() != base::kNever) {
      *request.mutable_timeout() = TimeUtil::NanosecondsToDuration(deadline.left().count());
    }
    // If the daemon goes away, the query above waits for it to come back, but not for ever.
    if (const auto completed = daemon.wait(request)) {
      return print(arguments, *completed);
    }
  }
}

ExitCode abort(const Arguments& arguments) {
  auto request = make_request<v1::AbortEventRequest>(arguments);
  request.set_reason(arguments.reason);
  v1::Process& culprit = *request.mutable_culprit();
  culprit.set_pid(getpid());
  culprit.set_command(printable(program_invocation_short_name));
  culprit.set_label(printable(base::environment("EVRING_LABEL")));
  return print(arguments, connect(arguments).call(request));
}

ExitCode list(const Arguments& arguments) {
  Connection daemon = connect(arguments);
  auto request = make_request<v1::ListEventsRequest>(arguments);
  request.set_page_size(1000);
  v1::ListEventsResponse all;
  do {
    const v1::ListEventsResponse page = daemon.call(request);
    all.mutable_events()->MergeFrom(page.events());
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());
  return print(arguments, all);
}

ExitCode watch(const Arguments& arguments) {
  Connection daemon = connect(arguments);
  // A watch may rightly stay silent, so first learn whether the daemon answers at all.
  daemon.call(make_request<v1::GetStatusRequest>(arguments));
  daemon.watch(make_request<v1::WatchEventsRequest>(arguments),
               base::Deadline::after(arguments.timeout),
               [&](const v1::EventChange& change) { print(arguments, change); });
  return ExitCode::kSuccess;
}

constexpr auto kCommands = std::to_array<Command>({
    {"create", "Create an event that lasts until deleted, and print its handle", kNewEvent, create},
    {"delete", "Free an event's name; programs that hold the event keep it", kEvent,
     forward<v1::DeleteEventRequest>},
    {"record", "Make a record that completes at once", kEvent | kNextSequence,
     forward<v1::RecordEventRequest>},
    {"query", "Tell whether a record has completed", kEvent | kSequence, query},
    {"wait", "Wait until a record completes or fails", kEvent | kSequence | kTimeout, wait},
    {"abort", "Break an event and its group, which releases every waiter", kEvent | kReason, abort},
    {"show", "Describe an event", kEvent, forward<v1::GetEventRequest>},
    {"list", "List the events", kPrefix, list},
    {"watch", "Print the changes to an event, or to all named events",
     kEventOrAll | kPrefix | kTimeout, watch},
    {"status", "Describe the daemon and its domains", kNothing, forward<v1::GetStatusRequest>},
});

}  // namespace

std::span<const Command> commands() { return kCommands; }

}  // namespace evring::cli
