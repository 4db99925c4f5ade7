#pragma once

#include <cstdint>

namespace evring::daemon {

// The [limits] table of the config file.
struct Limits {
  std::uint32_t events_per_domain = 262'144;
  std::uint32_t clients_per_domain = 1024;
  std::uint32_t buffers_per_domain = 4096;
  std::uint32_t buffer_mib_per_domain = 2'097'152;
  std::uint32_t domains = 64;
  std::uint32_t memory_mib = 8192;
  std::uint32_t connections_per_domain = 4096;
  std::uint32_t waits_per_domain = 4096;
  std::uint32_t watch_queue = 1024;
  std::uint32_t message_bytes = 65'536;
  std::uint32_t name_bytes = 255;
};

}  // namespace evring::daemon
