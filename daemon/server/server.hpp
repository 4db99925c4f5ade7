// The daemon's main loop.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/clock.hpp"
#include "daemon/config/config.hpp"

namespace evring::daemon {

struct ServerOptions {
  std::string socket;
  std::string admin_socket;  // Empty for none.
  Config config;
  // An embedded daemon ends once it has been idle for this long.
  std::optional<base::Nanos> idle_exit;
};

// Serves until SIGTERM or SIGINT. Call it before any thread has started.
void serve(const ServerOptions& options, const std::function<void()>& on_ready);

}  // namespace evring::daemon
