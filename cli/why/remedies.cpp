#include "cli/why/remedies.hpp"

#include <algorithm>
#include <cctype>
#include <set>
#include <vector>

#include "base/error.hpp"
#include "cli/common/table.hpp"
#include "cli/common/waits.hpp"
#include "cli/common/wording.hpp"

namespace evring::cli {
namespace {

using base::concat;

constexpr std::size_t kMaxEventsToAbort = 3;
constexpr std::size_t kTitleWidth = 37;  // So that the line with the title fits 80 columns.

// Whoever names an event must not get to run commands in an operator's shell.
std::string shell_word(const std::string& word) {
  if (std::ranges::all_of(word, [](unsigned char c) {
        return std::isalnum(c) != 0 || std::string_view("_-./:@+,").find(c) != std::string::npos;
      })) {
    return word;
  }
  std::string quoted = "'";
  for (const char c : word) {
    quoted += c == '\'' ? "'\\''" : std::string(1, c);
  }
  return quoted + "'";
}

std::string command_line(const Route& route, const std::string& domain, const std::string& words) {
  return concat("evring ", words, route.needs_domain ? " --domain " + shell_word(domain) : "",
                route.socket.empty() ? "" : " --socket " + shell_word(route.socket));
}

std::string command_on(const v1::Event& event, const Route& route, const std::string& verb,
                       const std::string& options = "") {
  const bool is_nameable = !event.name().empty() && !event.name().starts_with('-');
  return command_line(
      route, event.domain(),
      verb + (is_nameable ? " " + shell_word(event.name()) : " --handle " + event.handle()) +
          options);
}

// If A waits for B and B for C, it is B's wait that must be ended. This returns such waits, whose
// record is owed by nobody or by a process that is not itself held up. The longest comes first,
// with one for each event and none that is part of a cycle.
std::vector<const v1::Wait*> root_waits(const v1::Explanation& explanation) {
  std::set<std::string> in_cycle;
  for (const v1::Explanation::Cycle& cycle : explanation.cycles()) {
    for (const v1::Client& client : cycle.clients()) {
      in_cycle.insert(process_key(client));
    }
  }
  const auto is_in_cycle = [&](const v1::Client& client) {
    return in_cycle.contains(process_key(client));
  };
  std::set<std::string> held_up;
  std::set<std::string> covered = {""};  // A wait for a name has no handle.
  for (const v1::Wait& wait : explanation.waits()) {
    if (!wait.one_of_several()) {
      held_up.insert(process_key(wait.waiter()));
    }
    if (is_in_cycle(wait.waiter()) && std::ranges::any_of(wait.owed_by(), is_in_cycle)) {
      covered.insert(wait.event().handle());
    }
  }
  std::vector<const v1::Wait*> roots;
  for (const v1::Wait& wait : explanation.waits()) {
    const auto is_free = [&](const v1::Client& debtor) {
      return process_key(debtor) == process_key(wait.waiter()) ||
             !held_up.contains(process_key(debtor));
    };
    if ((wait.owed_by().empty() || std::ranges::any_of(wait.owed_by(), is_free)) &&
        covered.insert(wait.event().handle()).second) {
      roots.push_back(&wait);
    }
  }
  roots.resize(std::min(roots.size(), kMaxEventsToAbort));
  return roots;
}

}  // namespace

void add_remedies(v1::Explanation& explanation, const Route& route, ProcessTable& processes) {
  const auto add = [&](const std::string& purpose, const std::string& command) {
    v1::Explanation::Remedy& remedy = *explanation.add_remedies();
    remedy.set_purpose(purpose);
    remedy.set_command(command);
  };

  std::set<pid_t> stopped;
  for (const v1::Wait& wait : explanation.waits()) {
    for (const v1::Client& debtor : wait.owed_by()) {
      if (const LocalProcess& local = processes.find(debtor);
          local.awaits_sigcont && stopped.insert(local.pid).second) {
        add("To let " + describe(debtor.process()) + " go on", concat("kill -CONT ", local.pid));
      }
    }
  }
  for (const v1::Wait* wait : root_waits(explanation)) {
    const v1::Event& event = wait->event();
    if (event.kept() && wait->owed_by().empty() && wait->sequence() == event.sequence() + 1) {
      add(concat("To make record ", wait->sequence(), " of ", title_of(event), " yourself"),
          command_on(event, route, "record", concat(" --sequence ", wait->sequence())));
    }
    add("To release with an error all who wait for " + clip(title_of(event), kTitleWidth),
        command_on(event, route, "abort"));
  }
  for (const v1::Explanation::Cycle& cycle : explanation.cycles()) {
    std::string words = "abort --client";
    for (const v1::Client& client : cycle.clients()) {
      words += " " + shell_word(client.id());
    }
    add(concat(cycle.guess() ? "If it is real, to" : "To",
               " release with an error all who wait in the cycle or for it"),
        command_line(route, cycle.clients(0).domain(), words));
  }
}

}  // namespace evring::cli
