// evring's C++20 API: move-only owners over the C ABI, where each call is described.
#pragma once

#include <evring/evring.h>

#include <array>
#include <cstdint>
#include <evring/channel.hpp>
#include <evring/error.hpp>
#include <evring/event.hpp>
#include <evring/many.hpp>
#include <evring/pool.hpp>
#include <evring/types.hpp>
#include <string>
#include <vector>

namespace evring {

inline void attach() { detail::check(evring_attach()); }

// The names that start with `prefix`, sorted.
inline std::vector<std::string> list_events(const std::string& prefix = "") {
  using Names = std::vector<std::string>;
  Names names;
  const auto add = [](const char* name, void* to) { static_cast<Names*>(to)->emplace_back(name); };
  detail::check(evring_list_events(detail::c_text(prefix), add, &names));
  return names;
}

inline void flush(Duration timeout = kForever) { detail::check(evring_flush(timeout.ns())); }

inline void set_label(const std::string& label) {
  detail::check(evring_set_label(detail::c_text(label)));
}

inline std::int32_t device_count(evring_backend kind) {
  std::int32_t count = 0;
  detail::check(evring_device_count(kind, &count));
  return count;
}

inline void synchronize(Device device) { detail::check(evring_device_synchronize(device)); }

inline void prepare(Stream stream) { detail::check(evring_stream_prepare(stream.native())); }

inline std::string socket_path() {
  std::array<char, 256> path{};
  detail::check(evring_socket_path(path.data(), path.size()));
  return path.data();
}

}  // namespace evring
