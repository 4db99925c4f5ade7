#pragma once

#include <cstdint>
#include <evring/event.hpp>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <stop_token>
#include <string>

#include "base/futex.hpp"
#include "relay/local_event.hpp"

namespace evring::relay {

// The relay's events on this host, and the loop that calls their on_news. The relay's lock guards
// it.
class Node {
 public:
  explicit Node(std::string host) : host_(std::move(host)) {}

  // Null for an event that cannot be shared: one that is gone, a mirror, a buffer or a channel.
  std::unique_ptr<LocalEvent> open(const Handle& handle);
  std::unique_ptr<LocalEvent> create_mirror(const wire::Description& description);

  // Holds the lock except while it sleeps, and calls `after_news` before it lets go.
  void watch(std::mutex& mutex, const std::stop_token& stop,
             const std::function<void()>& after_news);

 private:
  class Watched;
  using Ring = const void*;

  std::unique_ptr<LocalEvent> add(Event event);
  bool look_at(Ring ring, evring_news* news, bool is_routine);

  const std::string host_;
  std::map<Ring, Watched*> events_;
  std::set<Ring> due_;
  base::Futex bell_ = 0;
};

inline EventId id_of(const Handle& handle) noexcept {
  EventId checksum = 0;
  std::memcpy(&checksum, handle.bytes().last<sizeof checksum>().data(), sizeof checksum);
  return checksum;
}

}  // namespace evring::relay
