#include "relay/relay.hpp"

#include <grpcpp/resource_quota.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_builder.h>

#include <random>
#include <ranges>
#include <thread>

#include "base/error.hpp"
#include "relay/messages.hpp"

namespace evring::relay {
namespace {

// Besides two for each peer, for connections that are being replaced.
constexpr std::size_t kSpareFollowers = 256;

wire::Hello hello_of(const Options& options) {
  wire::Hello hello;
  std::random_device random;
  hello.set_instance(std::uint64_t{random()} << 32 | random() | 1);
  hello.set_job(options.job);
  hello.set_host(options.host);
  hello.set_heartbeat_ms(
      static_cast<std::uint32_t>(options.heartbeat() / std::chrono::milliseconds(1)));
  validate(hello);
  return hello;
}

}  // namespace

Relay::Relay(Options options, Credentials credentials)
    : node_(options.host),
      shared_{options, std::move(credentials), hello_of(options), nullptr, Exports(options.host)} {
  shared_.rules = {
      [this](const wire::Description& description) { return node_.create_mirror(description); },
      std::move(options.prefixes),
      [this](const std::string& group) { return shared_.exports.has_group(group); }, warn};
  grpc::SslServerCredentialsOptions tls(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  tls.pem_root_certs = shared_.credentials.authority;
  tls.pem_key_cert_pairs.push_back({shared_.credentials.key, shared_.credentials.certificate});
  grpc::ServerBuilder builder;
  builder.AddListeningPort(options.listen, grpc::SslServerCredentials(tls), &port_);
  builder.RegisterService(&service_);
  builder.SetMaxReceiveMessageSize(kMaxMessageBytes);
  builder.SetResourceQuota(grpc::ResourceQuota().Resize(std::size_t{1} << 30));
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, 1);
  builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, 10'000);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS, 10'000);
  for (const char* feature :
       {GRPC_ARG_ALLOW_REUSEPORT, GRPC_ARG_HTTP2_BDP_PROBE, GRPC_ARG_ENABLE_CHANNELZ}) {
    builder.AddChannelArgument(feature, 0);
  }
  queue_ = builder.AddCompletionQueue();
  shared_.queue = queue_.get();
  server_ = builder.BuildAndStart();
  if (!server_ || port_ == 0) {
    base::fail(base::Code::kUnavailable, "cannot listen on ", options.listen,
               ": the port is taken, or the address is not this host's");
  }
  await_follower();
}

void Relay::await_follower() {
  std::make_shared<Follower>(shared_)->await_call(
      service_, [this](const std::shared_ptr<Follower>& follower) {
        std::erase_if(followers_, [](const auto& each) {
          return each->is_over() && each->instance_that_has_all() == 0;
        });
        if (followers_.size() >= 2 * links_.size() + kSpareFollowers) {
          follower->refuse("there are too many connections");
        } else {
          followers_.push_back(follower);
        }
        await_follower();
      });
}

void Relay::run() {
  std::jthread watcher(
      [this](const std::stop_token& stop) { node_.watch(mutex_, stop, [this] { flush(false); }); });
  const base::Nanos period = shared_.options.tick();
  for (base::Instant next_tick = base::Clock::now();;) {
    void* tag = nullptr;
    bool has_succeeded = false;
    const gpr_timespec left =
        gpr_time_from_nanos(base::Deadline(next_tick).left().count(), GPR_TIMESPAN);
    const bool has_completed =
        queue_->AsyncNext(&tag, &has_succeeded, left) == grpc::CompletionQueue::GOT_EVENT;
    const std::scoped_lock lock(mutex_);
    if (has_completed) {
      (*std::unique_ptr<Completion>(static_cast<Completion*>(tag)))(has_succeeded);
      flush(false);
    }
    if (const base::Instant now = base::Clock::now(); now >= next_tick) {
      for (const auto& link : std::views::values(links_)) {
        link->excuse(now - next_tick > period ? now - next_tick : base::Nanos{});
      }
      tick(now);
      reconnect(now, std::exchange(next_tick, now + period) + period / 10);
      if (is_stopped_ || is_done(now)) {
        links_.clear();
        return;
      }
    }
    changed_.notify_all();
  }
}

void Relay::stop() {
  const std::scoped_lock lock(mutex_);
  is_stopped_ = true;
}

void Relay::flush(bool is_tick) {
  const base::Instant now = base::Clock::now();
  for (const auto& follower : followers_) {
    follower->flush(now, is_tick);
  }
  for (const auto& link : std::views::values(links_)) {
    link->flush();
  }
}

void Relay::tick(base::Instant now) {
  std::erase_if(followers_, [this](const auto& follower) {
    have_all_.insert(follower->instance_that_has_all());
    return follower->is_over();
  });
  std::erase_if(links_, [&](const auto& entry) {
    entry.second->tick(now);
    return entry.second->is_lost() && !listed_.contains(entry.first);
  });
  shared_.exports.forget_ended_before(now - 2 * shared_.options.time_to_loss());
  flush(true);
}

// An attempt costs milliseconds of TLS. If every silent peer got one on time, a crowd of them would
// make this relay seem silent to the rest. So a relay that is behind makes only the most overdue.
void Relay::reconnect(base::Instant now, base::Instant until) {
  const auto links = std::views::values(links_);
  do {
    const auto first = std::ranges::min_element(links, {}, &Link::next_attempt);
    if (first == links.end() || (*first)->next_attempt() > now) {
      return;
    }
    (*first)->connect(now);
  } while (base::Clock::now() < until);
}

// It stays until each peer has all the final states, or would have given up on it.
bool Relay::is_done(base::Instant now) {
  const auto links = std::views::values(links_);
  if (!shared_.is_ending) {
    shared_.is_ending = expects_end_ && !shared_.exports.has_any_live() &&
                        std::ranges::none_of(links, [](const auto& link) {
                          return link->mirrors().is_any_in_use();
                        });
    unused_since_ = now;
    flush(true);
  }
  return shared_.is_ending && (now - unused_since_ > shared_.options.time_to_loss() ||
                               std::ranges::all_of(links, [&](const auto& link) {
                                 return link->is_lost() || link->has_peer_left() ||
                                        link->instance() == 0 ||
                                        have_all_.contains(link->instance());
                               }));
}

bool Relay::is_known(std::uint64_t instance) const {
  return instance == shared_.hello.instance() ||
         std::ranges::any_of(
             links_, [&](const auto& entry) { return entry.second->instance() == instance; });
}

void Relay::set_peers(const std::map<std::string, std::string>& peers) {
  const std::scoped_lock lock(mutex_);
  listed_.clear();
  for (const auto& [address, server_name] : peers) {
    listed_.insert(address);
    if (!links_.contains(address) && !is_stopped_) {
      links_[address] =
          std::make_shared<Link>(shared_, address, server_name,
                                 [this](std::uint64_t instance) { return is_known(instance); });
      links_[address]->tick(base::Clock::now());
    }
  }
}

bool Relay::share(const Handle& handle) {
  const std::scoped_lock lock(mutex_);
  const bool is_new = !shared_.exports.contains(id_of(handle));
  std::unique_ptr<LocalEvent> event = is_new ? node_.open(handle) : nullptr;
  if (is_new && !event) {
    return false;
  }
  shared_.exports.add(id_of(handle), std::move(event));
  flush(false);
  return true;
}

std::string Relay::claim_mirror(const Handle& origin) {
  std::unique_lock lock(mutex_);
  const base::Deadline deadline = base::Deadline::after(2 * shared_.options.time_to_loss());
  for (; !deadline.passed(); changed_.wait_until(lock, deadline.at())) {
    for (const auto& link : std::views::values(links_)) {
      if (const std::optional<std::string> handle = link->mirrors().claim(id_of(origin))) {
        return *handle;
      }
    }
    for (const auto& link : std::views::values(links_)) {
      if (link->is_lost()) {
        base::fail(base::Code::kUnavailable, link->trouble());
      }
    }
  }
  base::fail(base::Code::kUnavailable, "no relay has shared that event");
}

void Relay::release_mirrors() {
  const std::scoped_lock lock(mutex_);
  for (const auto& link : std::views::values(links_)) {
    link->mirrors().release_claimed();
  }
}

void Relay::expect_end() {
  const std::scoped_lock lock(mutex_);
  expects_end_ = true;
}

}  // namespace evring::relay
