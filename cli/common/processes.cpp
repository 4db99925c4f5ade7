#include "cli/common/processes.hpp"

#include <filesystem>
#include <fstream>
#include <iterator>
#include <sstream>
#include <vector>

#include "base/error.hpp"
#include "base/freezer.hpp"
#include "base/pid_namespace.hpp"

namespace evring::cli {
namespace {

// From a thread's `status` file. All empty if that cannot be read.
struct ThreadStatus {
  std::string name;
  char state = 0;
  pid_t process = 0;
  std::vector<pid_t> ids;  // From the namespace of /proc down to the thread's own.

  explicit ThreadStatus(const std::filesystem::path& folder) {
    std::ifstream file(folder / "status");
    for (std::string key, rest; file >> key && std::getline(file, rest);) {
      std::istringstream value(rest);
      if (key == "Name:") {
        value >> name;
      } else if (key == "State:") {
        value >> state;
      } else if (key == "Tgid:") {
        value >> process;
      } else if (key == "Pid:" || key == "NSpid:") {  // Sandboxes may lack the second.
        ids.assign(std::istream_iterator<pid_t>(value), {});
      }
    }
  }
};

v1::Client::State state_of_thread(const std::filesystem::path& thread, char letter) {
  if (letter == 'Z' || letter == 'X') {
    return v1::Client::DEAD;
  }
  if (base::Freezer(thread).is_frozen()) {
    return v1::Client::FROZEN;
  }
  return letter == 'T' || letter == 't' ? v1::Client::STOPPED : v1::Client::RUNNING;
}

// Finds the client in /proc. Its pid alone could name another process, as each container has a
// pid 1, so this looks for its liveness thread, "evring-keeper". If the client is in our PID
// namespace, that thread's id is valid here. If it is in a nested one, the thread is sought among
// those of the pid that the daemon saw.
LocalProcess look_up(const v1::Client& client) {
  const bool is_here =
      client.pid_namespace() != 0 && client.pid_namespace() == base::own_pid_namespace();
  std::vector<std::filesystem::path> threads;
  if (is_here) {
    threads.emplace_back(base::concat("/proc/", client.keeper_thread()));
  } else {
    std::error_code gone;
    for (std::filesystem::directory_iterator thread(
             base::concat("/proc/", client.process().pid(), "/task"), gone);
         thread != std::filesystem::directory_iterator(); thread.increment(gone)) {
      threads.push_back(thread->path());
    }
  }
  for (const std::filesystem::path& thread : threads) {
    const ThreadStatus status(thread);
    if (status.name == "evring-keeper" && !status.ids.empty() &&
        status.ids.back() == client.keeper_thread() && (status.ids.size() == 1) == is_here) {
      return {state_of_thread(thread, status.state), status.process, status.state == 'T'};
    }
  }
  return {};
}

}  // namespace

const LocalProcess& ProcessTable::find(const v1::Client& client) {
  const auto [entry, is_new] = found_.try_emplace({client.domain(), client.id()});
  if (is_new) {
    entry->second = look_up(client);
  }
  return entry->second;
}

void ProcessTable::fill_in_state(v1::Client& client) {
  if (client.state() == v1::Client::UNKNOWN) {
    client.set_state(find(client).state);
  }
}

void ProcessTable::fill_in_states(v1::ListClientsResponse& list) {
  for (v1::Client& client : *list.mutable_clients()) {
    fill_in_state(client);
  }
}

void ProcessTable::fill_in_states(v1::ListWaitsResponse& list) {
  for (v1::Wait& wait : *list.mutable_waits()) {
    if (wait.has_waiter()) {
      fill_in_state(*wait.mutable_waiter());
    }
    for (v1::Client& client : *wait.mutable_owed_by()) {
      fill_in_state(client);
    }
  }
}

}  // namespace evring::cli
