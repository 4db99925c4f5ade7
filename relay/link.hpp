#pragma once

#include <cstdint>
#include <deque>
#include <evring/event.hpp>
#include <memory>
#include <optional>
#include <string>

#include "base/clock.hpp"
#include "relay/shared_state.hpp"

namespace evring::relay {

// This relay's following of one peer, over any number of connections.
//
// After an outage TCP may stay silent for as long again. So while the peer is silent, new
// connections are tried beside the old one, and the first that is answered takes over.
class Link : public std::enable_shared_from_this<Link> {
 public:
  // `is_known` says whether an instance is this relay's own, or is followed by another link.
  Link(SharedState& relay, std::string address, std::string server_name,
       std::function<bool(std::uint64_t instance)> is_known);
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  ~Link();

  // Makes the first attempt to connect, and the last one before the peer counts as lost.
  void tick(base::Instant now);
  // The others are up to the relay, which may put them off.
  [[nodiscard]] base::Instant next_attempt() const noexcept {
    return needs_connection_ ? next_attempt_ : base::kNever;
  }
  void connect(base::Instant now);
  void flush();
  // This relay has not been running, so that time is not the peer's silence.
  void excuse(base::Nanos pause) noexcept { last_heard_ += pause; }

  [[nodiscard]] Mirrors& mirrors() noexcept { return mirrors_; }
  // 0 unless the peer has been heard within the limit.
  [[nodiscard]] std::uint64_t instance() const noexcept { return instance_; }
  [[nodiscard]] bool is_lost() const noexcept { return is_lost_; }
  [[nodiscard]] bool has_peer_left() const noexcept { return has_peer_left_; }
  // Why the peer is not being heard.
  [[nodiscard]] std::string trouble() const;

 private:
  struct Connection;
  using ConnectionPtr = std::shared_ptr<Connection>;

  static constexpr base::Instant kAtOnce{};

  void read(const ConnectionPtr& connection);
  void write(const ConnectionPtr& connection, const wire::Request& request);
  void take(const ConnectionPtr& connection);
  void adopt(const ConnectionPtr& connection, const wire::Hello& hello);
  void drop(const ConnectionPtr& connection);
  void drop_all();
  [[nodiscard]] wire::Failure loss(const std::string& reason) const;
  void show(const std::string& state);

  SharedState& relay_;
  const std::string address_;
  const std::string server_name_;
  const std::function<bool(std::uint64_t)> is_known_;
  Mirrors mirrors_;
  std::deque<ConnectionPtr> attempts_;
  ConnectionPtr current_;
  std::uint64_t instance_ = 0;
  std::string host_;
  std::string last_error_ = "no answer";
  base::Instant last_heard_ = base::Clock::now();
  bool needs_connection_ = false;
  base::Instant next_attempt_ = kAtOnce;
  base::Nanos retry_{};
  bool has_had_last_chance_ = false;
  base::Instant confirm_by_ = base::kNever;
  bool is_lost_ = false;
  bool has_peer_left_ = false;
  bool is_redundant_ = false;  // Its address is this relay's own, or that of another link's peer.
  // An event whose label says how the link is, for `evring doctor`.
  std::optional<Event> sign_;
  std::string shown_;
};

}  // namespace evring::relay
