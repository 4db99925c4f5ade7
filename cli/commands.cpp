#include "cli/commands.hpp"

#include <google/protobuf/util/time_util.h>

#include <array>
#include <evring/evring.hpp>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "base/unix_socket.hpp"
#include "cli/common/processes.hpp"
#include "cli/common/requests.hpp"
#include "cli/common/table.hpp"
#include "cli/doctor/doctor.hpp"
#include "cli/run/run.hpp"
#include "cli/top/top.hpp"
#include "cli/trace/trace.hpp"
#include "cli/why/why.hpp"

namespace evring::cli {
namespace {

using google::protobuf::util::TimeUtil;

// A command that only makes one call to the daemon and prints the reply.
template <class Request>
ExitCode forward(const Arguments& arguments) {
  return print(arguments, connect(arguments).call(make_request<Request>(arguments)));
}

ExitCode create(const Arguments& arguments) {
  if (arguments.socket.empty() && arguments.domain.empty()) {
    prepare_library(arguments);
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

// Without --timeout a name that is missing is an error, so that a typo cannot hang a script.
std::optional<Event> await_name(const Arguments& arguments) {
  if (arguments.timeout == base::Nanos::max() || !arguments.handle.empty() ||
      !arguments.domain.empty()) {
    return std::nullopt;
  }
  try {
    connect(arguments).call(make_request<v1::GetEventRequest>(arguments));
    return std::nullopt;
  } catch (const base::NoListener&) {
    // The library starts the embedded daemon, if that is the one.
  } catch (const base::Error& error) {
    if (error.code() != base::Code::kNotFound) {
      throw;
    }
  }
  prepare_library(arguments);
  try {
    return Event::open(arguments.name, arguments.timeout);
  } catch (const NotFound&) {
    base::fail(base::Code::kTimeout, "no event named \"", arguments.name, "\" has appeared within ",
               base::seconds_text(arguments.timeout));
  }
}

// Binds to a handle and a sequence first. After a restart of the daemon the wait is then still for
// the same record, even if later ones have been made or the name has passed to another event.
ExitCode wait(const Arguments& arguments) {
  const auto deadline = base::Deadline::after(arguments.timeout);
  const std::optional<Event> held = await_name(arguments);
  Connection daemon = connect(arguments);
  Arguments bound = arguments;
  if (held) {
    bound.handle = held->ipc_handle().text();
  } else if (bound.handle.empty()) {
    // The daemon remembers a broken event by its name for longer than by its handle.
    const v1::Event event = daemon.call(make_request<v1::GetEventRequest>(arguments));
    bound.handle = event.has_failure() ? "" : event.handle();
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
    *request.mutable_waiter() = own_process();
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
  if (arguments.clients.empty()) {
    return forward<v1::AbortEventRequest>(arguments);
  }
  auto request = make_request<v1::AbortClientsRequest>(arguments);
  for (const std::string& client : arguments.clients) {
    request.add_clients(printable(client));
  }
  return print(arguments, connect(arguments).call(request));
}

ExitCode list(const Arguments& arguments) {
  Connection daemon = connect(arguments);
  return print(arguments, read_list<v1::ListEventsRequest>(daemon, arguments));
}

ExitCode clients(const Arguments& arguments) {
  Connection daemon = connect(arguments);
  auto all = read_list<v1::ListClientsRequest>(daemon, arguments);
  ProcessTable().fill_in_states(all);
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

ExitCode run_relay(const Arguments& arguments) {
  prepare_library(arguments);
  relay::run(arguments.relay);
  return ExitCode::kSuccess;
}

constexpr auto kCommands = std::to_array<Command>({
    {"create", "Create an event, kept until deleted; print its handle", kNewEvent, create},
    {"delete", "Free an event's name; programs that hold it keep it", kEvent,
     forward<v1::DeleteEventRequest>},
    {"record", "Make a record that completes at once", kEvent | kNextSequence | kForce,
     forward<v1::RecordEventRequest>},
    {"run", "Run a command; record its success, or break the event",
     kEvent | kCommandLine | kNoJson | kNoDomain, run_as_record},
    {"query", "Tell whether a record has completed", kEvent | kSequence, query},
    {"wait", "Wait until a record completes or fails", kEvent | kSequence | kTimeout, wait},
    {"abort", "Break an event and its group, releasing every waiter", kEvent | kClients | kReason,
     abort},
    {"show", "Describe an event", kEvent, forward<v1::GetEventRequest>},
    {"list", "List the events", kPrefix | kAllDomains, list},
    {"clients", "List the processes that use events", kAllDomains, clients},
    {"why", "Explain who waits for whom, and how to free them", kAllDomains, why},
    {"top", "Show waits, clients and events live; q quits", kAllDomains | kInterval | kNoJson, top},
    {"watch", "Print the changes to an event, or to all named ones",
     kEventOrAll | kPrefix | kTimeout, watch},
    {"trace", "Write records and waits to a file for Perfetto", kTraceFile, trace},
    {"relay", "Share named events with other hosts", kRelay | kNoJson | kNoDomain, run_relay},
    {"status", "Describe the daemon and its domains", kAllDomains, forward<v1::GetStatusRequest>},
    {"doctor", "Check the daemon and each GPU, and say what to fix", kNoDomain, doctor},
});

}  // namespace

std::span<const Command> commands() { return kCommands; }

}  // namespace evring::cli
