// A relay's process: its threads, its signals and its log.
#include <csignal>
#include <evring/evring.hpp>
#include <iostream>
#include <thread>

#include "base/fd.hpp"
#include "base/text.hpp"
#include "relay/address.hpp"
#include "relay/discovery.hpp"
#include "relay/grpc_settings.hpp"
#include "relay/job_pipe.hpp"

namespace evring::relay {
namespace {

void require_complete(const Options& options) {
  for (const auto& [option, is_missing] : {std::pair("--peer", options.peers.empty()),
                                           {"--share", options.prefixes.empty()},
                                           {"--cert", options.certificate.empty()},
                                           {"--key", options.key.empty()},
                                           {"--ca", options.authority.empty()}}) {
    if (is_missing) {
      base::fail(base::Code::kInvalidArgument, "a relay needs ", option);
    }
  }
  for (const std::string& peer : options.peers) {
    split_peer(peer);
  }
  for (const std::string& prefix : options.prefixes) {
    base::require_name("prefix", prefix, EVRING_NAME_SIZE - 1);
  }
}

// Before any thread starts, so that all inherit it.
sigset_t prepare_process() {
  std::signal(SIGPIPE, SIG_IGN);
  sigset_t endings;
  sigemptyset(&endings);
  sigaddset(&endings, SIGTERM);
  sigaddset(&endings, SIGINT);
  pthread_sigmask(SIG_BLOCK, &endings, nullptr);
  base::raise_limit_on_open_files();
  tune_grpc_for_relay();
  return endings;
}

// Without a daemon no event breaks, so a relay would never learn that its job is over.
void await_end_of_daemon(base::Nanos period) {
  for (int misses = 0; misses < 2;) {
    std::this_thread::sleep_for(period);
    const evring_status status =
        evring_list_events(kLinkPrefix, [](const char*, void*) {}, nullptr);
    misses = status == EVRING_UNAVAILABLE ? misses + 1 : 0;
  }
}

}  // namespace

void warn(const std::string& message) {
  constexpr std::size_t kMostInAMinute = 30;
  static std::mutex mutex;
  static std::set<std::string> written;
  static base::Instant minute_ends;
  const std::scoped_lock lock(mutex);
  if (const base::Instant now = base::Clock::now(); now >= minute_ends) {
    minute_ends = now + std::chrono::minutes(1);
    written.clear();
  }
  if (written.size() < kMostInAMinute && written.insert(message).second) {
    std::cerr << "evring relay: " + base::make_plain(message, 1024) + "\n";
  }
}

void run(Options options) try {
  if (options.makes_credentials) {
    std::cout << make_throw_away_credentials();
    return;
  }
  if (!options.is_driven) {
    require_complete(options);
  }
  const Credentials credentials =
      options.is_driven ? read_credentials(std::cin) : read_credentials(options);
  const std::string address = options.is_driven ? own_address() : "";
  const auto [ip, port] = split_peer(options.is_driven ? address + ":0" : options.listen);
  options.listen = base::concat(ip.find(':') != std::string::npos ? "[" + ip + "]" : ip, ":", port);
  options.host = options.host.empty() ? base::host_name() : options.host;
  const sigset_t endings = prepare_process();
  set_label("relay");
  attach();

  // It is never destroyed, since threads that block in a read or a lookup use it to the end.
  static Relay* const relay = new Relay(options, credentials);
  std::thread([endings] {
    int signal = 0;
    sigwait(&endings, &signal);
    relay->stop();
  }).detach();
  if (options.is_driven) {
    std::cout << "ok " << address << ':' << relay->port() << std::endl;
    std::thread([options] {
      obey(*relay, std::cin, std::cout);
      await_end_of_daemon(options.time_to_loss());
      relay->stop();
    }).detach();
  } else {
    std::cout << "listening on port " << relay->port() << std::endl;
    std::thread([options] { keep_finding_peers(*relay, options); }).detach();
    for (const std::string& prefix : options.prefixes) {
      std::thread([prefix] { keep_sharing(*relay, prefix); }).detach();
    }
  }
  relay->run();
  evring_prepare_exit(0);
  std::_Exit(0);
} catch (const std::exception& error) {
  if (!options.is_driven) {
    throw;
  }
  std::cout << "error " << error.what() << std::endl;
}

}  // namespace evring::relay
