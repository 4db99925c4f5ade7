#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <unordered_map>

#include "base/clock.hpp"
#include "relay/local_event.hpp"

namespace evring::relay {

// The events of this host that peers may follow, and what each follower has yet to be sent.
class Exports {
 public:
  // One follower's. It has at most one entry for each event, however slow the follower is.
  class Outbox {
   public:
    [[nodiscard]] bool is_urgent() const noexcept { return is_urgent_; }
    [[nodiscard]] bool empty() const noexcept { return due_.empty(); }

   private:
    friend Exports;
    struct Due {
      bool describes = false;
      std::uint64_t refreshed = 0;
    };

    std::map<EventId, Due> due_;
    EventId next_ = 0;  // Where the last batch ended, so that no event starves.
    bool is_urgent_ = false;
    int strays_ = 0;
  };

  explicit Exports(std::string host) : host_(std::move(host)) {}

  // Sharing an event again only sends its state again.
  void add(EventId id, std::unique_ptr<LocalEvent> event);
  [[nodiscard]] bool contains(EventId id) const { return exports_.contains(id); }

  void subscribe(Outbox& outbox);
  void unsubscribe(Outbox& outbox) noexcept { outboxes_.erase(&outbox); }

  // Throws if the request is malformed, or the follower keeps asking for what is not shared.
  void apply(const wire::Request& request, Outbox& outbox);
  void fill(wire::Batch& batch, Outbox& outbox);

  // An event's final state is kept for a follower that is cut off, until this is called.
  void forget_ended_before(base::Instant time);

  [[nodiscard]] bool has_any_live() const noexcept { return live_ != 0; }
  [[nodiscard]] bool has_group(const std::string& group) const { return groups_.contains(group); }

 private:
  struct Export {
    std::unique_ptr<LocalEvent> event;  // Null once it has ended.
    wire::State state;                  // Without the description.
    wire::Description description;
  };

  bool look_at(Export& shared, bool is_routine);
  void end(Export& shared, wire::Failure failure);
  void announce(EventId id, bool describes, bool is_urgent);

  const std::string host_;
  std::unordered_map<EventId, Export> exports_;
  std::multimap<base::Instant, EventId> ended_;
  std::multiset<std::string> groups_;  // Of the events that are live, or have ended by a failure.
  std::size_t live_ = 0;
  std::set<Outbox*> outboxes_;
};

}  // namespace evring::relay
