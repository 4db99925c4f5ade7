#include "cli/run/run.hpp"

#include <cstdlib>
#include <evring/evring.hpp>
#include <filesystem>
#include <iostream>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/common/requests.hpp"
#include "cli/common/table.hpp"
#include "cli/common/wording.hpp"
#include "cli/run/launcher.hpp"

namespace evring::cli {
namespace {

using base::Code;
using base::concat;

// The handles of the events that enclosing `evring run`s are to record on.
constexpr const char* kEnclosingRuns = "EVRING_ENCLOSING_RUNS";

// How much of a command line goes into a failure's reason, leaving room for the exit status.
constexpr std::size_t kMaxCommandBytes = 160;

// An event refuses a promise while the record this far before it is pending.
constexpr std::uint64_t kMaxPending = 32;

// Nothing if the call is refused with `code`.
template <class Request>
std::optional<v1::Event> call_unless(Code code, Connection& daemon, const Request& request) {
  try {
    return daemon.call(request);
  } catch (const base::Error& error) {
    if (error.code() != code) {
      throw;
    }
    return std::nullopt;
  }
}

// A new name gets an event that is kept, as by `evring create`, so that it outlasts this run.
v1::Event find_or_create(const Arguments& arguments) {
  Connection daemon = connect(arguments);
  const auto get = make_request<v1::GetEventRequest>(arguments);
  if (!arguments.name.empty() && !call_unless(Code::kNotFound, daemon, get)) {
    v1::CreateEventRequest create;
    create.set_name(arguments.name);
    call_unless(Code::kAlreadyExists, daemon, create);  // Another stage may be quicker.
  }
  return daemon.call(get);
}

void require_runnable(const v1::Event& event) {
  if (event.has_failure()) {
    base::fail(base::code_named(event.failure().cause()), title_of(event),
               " is broken, so nothing was run: ", event.failure().reason(),
               "; `evring create` starts afresh");
  }
  if (base::environment(kEnclosingRuns).find(event.handle()) != std::string::npos) {
    base::fail(Code::kInvalidArgument, "this is inside another `evring run` on ", title_of(event),
               ", and each would wait for the other; use two events");
  }
}

std::string quote(const std::vector<std::string>& command) {
  std::string line = command.front();
  for (const std::string& word : std::span(command).subspan(1)) {
    line += " " + word;
  }
  return concat("`", base::make_plain(line, kMaxCommandBytes),
                line.size() > kMaxCommandBytes ? "...`" : "`");
}

// A stage that cannot run has failed, or whoever waits for all of them would wait for ever.
Promise begin_stage(Event& event) {
  try {
    return event.begin();
  } catch (const RingFull&) {
    const std::string reason = concat("more than ", kMaxPending, " stages were run at once");
    event.abort(reason);
    base::fail(Code::kRingFull, reason, ", so nothing was run and the event is broken");
  }
}

// Stages complete in the order in which they began, so record N says that all N have succeeded.
void await_earlier_stages(const Event& event, std::uint64_t sequence) {
  for (std::uint64_t back = std::min(sequence, kMaxPending) - 1; back > 0; --back) {
    event.fence(sequence - back).synchronize();
  }
}

}  // namespace

ExitCode run_as_record(const Arguments& arguments) {
  const Launcher launcher;
  prepare_library(arguments);
  if (arguments.socket.empty()) {
    attach();  // Starts the embedded daemon if there is no other.
  }
  if (base::environment("EVRING_LABEL").empty()) {
    set_label(base::make_plain(std::filesystem::path(arguments.command.front()).filename().string(),
                               EVRING_LABEL_SIZE - 1));
  }
  const v1::Event found = find_or_create(arguments);
  require_runnable(found);
  Event event = Event::from_ipc_handle(Handle::from_text(found.handle()));
  // The pending promise makes this process's death break the event. It is not a producer, because
  // then its normal exit would close the event for later stages.
  Promise promise = begin_stage(event);

  const Ending ending = launcher.run(
      arguments.command,
      concat(kEnclosingRuns, "=", base::environment(kEnclosingRuns), found.handle(), " "));
  if (ending.status != 0) {
    const std::string reason = concat(quote(arguments.command), " ", ending.description);
    promise.fail(reason);
    if (!ending.has_started) {
      std::cerr << "evring: " << reason << '\n';
    }
    return exit_like(ending);
  }
  launcher.stop_forwarding();
  await_earlier_stages(event, promise.fence().sequence());
  promise.complete();
  return ExitCode::kSuccess;
}

}  // namespace evring::cli
