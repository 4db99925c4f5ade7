// Whether a client is running, stopped or frozen. The daemon cannot tell: as a service it sees
// nobody's /proc entry, and in a container nobody's pid. So this process looks for itself.
#pragma once

#include <sys/types.h>

#include <map>
#include <string>

#include "evring/v1/event_service.pb.h"

namespace evring::cli {

struct LocalProcess {
  v1::Client::State state = v1::Client::UNKNOWN;
  pid_t pid = 0;                // In this process's namespace.
  bool awaits_sigcont = false;  // A signal has stopped it, and not a debugger.
};

// Whether it can do nothing until somebody lets it go on.
inline bool is_halted(const v1::Client& client) {
  return client.state() == v1::Client::STOPPED || client.state() == v1::Client::FROZEN;
}

// Looks each client up once, and believes no /proc entry that is not provably the client's.
class ProcessTable {
 public:
  const LocalProcess& find(const v1::Client& client);

  void fill_in_state(v1::Client& client);
  void fill_in_states(v1::ListClientsResponse& list);
  void fill_in_states(v1::ListWaitsResponse& list);

 private:
  std::map<std::pair<std::string, std::string>, LocalProcess> found_;  // By domain and id.
};

}  // namespace evring::cli
