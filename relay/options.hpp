#pragma once

#include <algorithm>
#include <chrono>
#include <string>
#include <vector>

namespace evring::relay {

// How the names of the events start that show a relay's links. Each one's label is "up: HOST" or
// says what is wrong.
inline constexpr const char* kLinkPrefix = "evring.link/";

struct Options {
  std::string listen = "[::]:7420";
  std::vector<std::string> peers;  // HOST:PORT, where a host stands for all its addresses.
  std::vector<std::string> prefixes;
  std::string certificate;  // These three are files.
  std::string key;
  std::string authority;
  std::string server_name;  // What peers' certificates must be for; by default, their HOST.
  std::string job;
  std::string host;  // As errors name this machine; by default, its host name.
  std::chrono::nanoseconds silence_limit = std::chrono::seconds(10);
  bool is_driven = false;  // By a job's process, through standard input: see job_pipe.hpp.
  bool makes_credentials = false;

  [[nodiscard]] std::chrono::nanoseconds heartbeat() const noexcept { return silence_limit / 10; }
  // How often it looks at the clock.
  [[nodiscard]] std::chrono::nanoseconds tick() const noexcept {
    using std::chrono::milliseconds;
    return std::clamp<std::chrono::nanoseconds>(heartbeat() / 2, milliseconds(50),
                                                milliseconds(250));
  }
  // The silence may have begun a heartbeat before the outage, and finding its end takes a moment.
  [[nodiscard]] std::chrono::nanoseconds time_to_loss() const noexcept {
    return silence_limit + heartbeat() + std::chrono::seconds(1);
  }
};

// Runs until a signal, or until its job is over. Throws if it cannot start.
void run(Options options);

}  // namespace evring::relay
