#include "cli/why/why.hpp"

#include <set>
#include <thread>
#include <utility>

#include "cli/common/cycles.hpp"
#include "cli/common/requests.hpp"
#include "cli/common/table.hpp"
#include "cli/why/explanation_text.hpp"
#include "cli/why/remedies.hpp"

namespace evring::cli {
namespace {

// A stream that waits ahead for less than this is most likely just being fed.
constexpr std::int64_t kLongWaitSeconds = 1;

// The lazy-loading deadlock needs no cycle that evring could see: the waiter's host is blocked in
// the driver, and the recorder may be waiting for it on a pipe or in a collective.
void add_maybe_blocked(v1::Explanation& explanation) {
  std::set<std::string> named;
  for (const v1::Wait& wait : explanation.waits()) {
    if (is_stream_ahead(wait) && wait.waited().seconds() >= kLongWaitSeconds &&
        named.insert(process_key(wait.waiter())).second) {
      *explanation.add_maybe_blocked() = wait.waiter();
    }
  }
}

v1::Explanation explain(Connection& daemon, const Arguments& arguments, const Route& route) {
  v1::Explanation explanation;
  auto list = read_list<v1::ListWaitsRequest>(daemon, arguments);
  if (!find_cycles(list.waits()).empty()) {
    std::this_thread::sleep_for(kStuckAfter);
    const auto earlier = std::exchange(list, read_list<v1::ListWaitsRequest>(daemon, arguments));
    const auto cycles = find_cycles(stuck_waits(earlier.waits(), list.waits()));
    explanation.mutable_cycles()->Assign(cycles.begin(), cycles.end());
  }
  ProcessTable processes;
  processes.fill_in_states(list);
  for (v1::Explanation::Cycle& cycle : *explanation.mutable_cycles()) {
    for (v1::Client& client : *cycle.mutable_clients()) {
      processes.fill_in_state(client);
    }
  }
  const auto attached = read_list<v1::ListClientsRequest>(daemon, arguments);
  for (const v1::Client& client : attached.clients()) {
    if (client.unshown_waits() != 0) {
      processes.fill_in_state(*explanation.add_incomplete() = client);
    }
  }
  explanation.mutable_waits()->Swap(list.mutable_waits());
  sort_longest_first(*explanation.mutable_waits());
  add_maybe_blocked(explanation);
  add_remedies(explanation, route, processes);
  return explanation;
}

// Under sudo, the caller's own domain is rarely the one that was meant.
std::string all_quiet(const v1::Status& status, const Arguments& arguments) {
  if (status.domains_size() != 1) {
    return "Nothing waits in any domain.\n";
  }
  const bool could_see_all_domains = !status.admin() && arguments.socket.empty() && admin_socket();
  return "Nothing waits in domain " + printable(status.domains(0).name()) + ".\n" +
         (could_see_all_domains ? "To look in every domain: evring why --all\n" : "");
}

}  // namespace

ExitCode why(const Arguments& arguments) {
  Connection daemon = connect(arguments);
  const v1::Status status = daemon.call(make_request<v1::GetStatusRequest>(arguments));
  const v1::Explanation explanation =
      explain(daemon, arguments, {arguments.socket, status.admin()});
  if (arguments.json) {
    write_out(to_json(explanation));
  } else if (explanation.waits().empty() && explanation.incomplete().empty()) {
    write_out(all_quiet(status, arguments));
  } else {
    write_out(to_text(explanation, status.domains_size() > 1));
  }
  return ExitCode::kSuccess;
}

}  // namespace evring::cli
