#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "relay/local_event.hpp"

namespace evring::relay {

// The local stand-ins for one peer's events, and what that peer has yet to be told of them.
class Mirrors {
 public:
  static constexpr std::size_t kMost = 16'384;

  struct Rules {
    MirrorFactory create;
    // Only an event whose name starts with one of these is mirrored. A job has none, and mirrors
    // all. Its ranks get mirrors by handle, so each is held until release_claimed() has been
    // called.
    std::vector<std::string> prefixes;
    // Whether the break of that group reaches the peers through this node's own events.
    std::function<bool(const std::string& group)> is_group_exported;
    std::function<void(const std::string&)> warn;
  };

  explicit Mirrors(const Rules& rules) : rules_(rules) {}
  Mirrors(const Mirrors&) = delete;
  Mirrors& operator=(const Mirrors&) = delete;
  ~Mirrors() = default;

  // Throws if the batch is malformed, and then changes nothing; or if there are too many events.
  void apply(const wire::Batch& batch);

  [[nodiscard]] bool has_request() const noexcept { return !due_.empty(); }
  void fill(wire::Request& request);

  // What was sent on the last connection may be lost, and the peer may be a new run of its relay.
  void note_new_connection();
  // These two break all mirrors, or those that the peer has not mentioned on this connection.
  void fail_all(const wire::Failure& failure);
  void fail_unconfirmed(const wire::Failure& failure);

  // The mirror's handle, if it has come.
  std::optional<std::string> claim(EventId id);
  void release_claimed();

  // The name of a mirror that another event of this host has too, or "".
  [[nodiscard]] std::string taken_name() const;

  // Whether a process of this host may still wait for one, or the peer has yet to hear of a break.
  bool is_any_in_use();

 private:
  struct Mirror {
    std::unique_ptr<LocalEvent> event;
    wire::Description description;
    bool is_named = false;
    bool is_name_taken = false;
    bool is_confirmed = true;
    enum : std::uint8_t { kUnclaimed, kClaimed, kReleased } claim = kReleased;
    bool has_ended = false;  // At its origin.
    std::uint64_t refreshes = 0;
    std::uint64_t refreshed = 0;
    std::optional<wire::Failure> failure{};  // Of this host, which its origin is to share.
    bool has_broken = false;
  };
  using Entry = std::unordered_map<EventId, Mirror>::iterator;

  [[nodiscard]] bool is_for_job() const noexcept { return rules_.prefixes.empty(); }
  Entry find_or_create(const wire::State& state);
  void name(Mirror& mirror, bool warns) const;
  bool look_at(EventId id, Mirror& mirror, bool is_routine);
  Entry end(Entry entry, const wire::Failure& failure);

  const Rules& rules_;
  std::unordered_map<EventId, Mirror> mirrors_;
  std::vector<EventId> due_;
};

}  // namespace evring::relay
