// Reads and checks environment variables.
#pragma once

#include <charconv>
#include <cstdlib>
#include <string>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace evring::base {

// Empty if it is unset, or if the program is setuid and must not believe its caller.
inline std::string environment(const char* name) {
  const char* value = secure_getenv(name);
  return value != nullptr ? value : "";
}

inline bool environment_switch(const char* name) {
  const std::string value = environment(name);
  if (!value.empty() && value != "0" && value != "1") {
    fail(Code::kInvalidArgument, name, " must be 0 or 1, not \"", make_plain(value, 32), "\"");
  }
  return value == "1";
}

// How long a call to the daemon may take: $EVRING_DAEMON_TIMEOUT seconds, or 5.
inline Nanos daemon_timeout() {
  const std::string text = environment("EVRING_DAEMON_TIMEOUT");
  double seconds = text.empty() ? 5 : 0;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, seconds).ptr != end || !(seconds > 0 && seconds <= 1e6)) {
    fail(Code::kInvalidArgument,
         "EVRING_DAEMON_TIMEOUT must be a positive number of seconds, not \"", make_plain(text, 32),
         "\"");
  }
  return std::chrono::ceil<Nanos>(std::chrono::duration<double>(seconds));
}

}  // namespace evring::base
