#include "daemon/server/server.hpp"

#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <map>
#include <thread>

#include "base/socket_files.hpp"
#include "base/unix_socket.hpp"
#include "daemon/arena/saved_arena.hpp"
#include "daemon/metrics/endpoint.hpp"
#include "daemon/os/embedded_folder.hpp"
#include "daemon/os/heap_trimmer.hpp"
#include "daemon/os/listeners.hpp"
#include "daemon/runtime/domain_registry.hpp"
#include "daemon/server/connections.hpp"

namespace evring::daemon {
namespace {

using namespace std::chrono_literals;
using base::checked;

// Tells systemd that the main thread is running, if it has asked for that.
class Watchdog {
 public:
  // Returns when to call again.
  Instant ping(Instant now) noexcept {
    if (now >= next_) {
      next_ = now + std::min<base::Nanos>(1s, std::chrono::microseconds(limit_us_ / 4));
      sd_notify(0, "WATCHDOG=1");
    }
    return next_;
  }

 private:
  std::uint64_t limit_us_ = 0;
  Instant next_ = sd_watchdog_enabled(0, &limit_us_) > 0 ? Instant() : base::kNever;
};

// A descriptor can be made to block in close(), and gRPC's threads would close any that came. Linux
// 6.16 can refuse them; connections inherit that from their listener.
void refuse_descriptors(int listener) noexcept {
  constexpr int kPassRights = 83;  // SO_PASSRIGHTS
  const int off = 0;
  setsockopt(listener, SOL_SOCKET, kPassRights, &off, sizeof off);
}

// An inherited socket has the mode that its maker gave it. It is too late to change that, since
// other users may already be waiting to be accepted.
void require_closed_to_others(const std::string& socket) {
  struct stat file{};
  checked(stat(socket.c_str(), &file), "examine " + socket);
  if ((file.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    base::fail(base::Code::kPermissionDenied, "other users can connect to ", socket,
               " and would share one domain: ", base::kPeersUnknown, "; give the socket mode 0600");
  }
}

// Raises the limit on open files, and lowers those of a domain to fit it. A gRPC connection takes
// two descriptors, so one domain can use three quarters of all at most.
Limits fit_to_open_files(Limits limits) {
  const std::uint64_t files = base::raise_limit_on_open_files();
  for (const auto& [limit, noun] : {std::pair(&limits.connections_per_domain, " connections"),
                                    std::pair(&limits.buffers_per_domain, " buffers")}) {
    if (files / 4 < *limit) {
      *limit = static_cast<std::uint32_t>(files / 4);
      log(Severity::kWarning, base::concat("the limit of ", files, " open files allows only ",
                                           *limit, noun, " a domain"));
    }
  }
  return limits;
}

base::UniqueFd take_over_signals() {
  std::signal(SIGPIPE, SIG_IGN);
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return base::UniqueFd(checked(signalfd(-1, &signals, SFD_CLOEXEC), "watch for signals"));
}

// The main thread: it accepts connections and hands them on, and never waits for a domain.
class Server {
 public:
  explicit Server(const ServerOptions& options)
      : options_(options),
        registry_(fit_to_open_files(options.config.limits), base::state_file_of(options.socket),
                  options.idle_exit.has_value()),
        connections_(options.config, registry_, counters_.get(), epoll_.get()) {
    watch(signals_.get());
    if (is_for_one_user_) {
      log(Severity::kWarning,
          base::concat("serving user ", geteuid(), " alone: ", base::kPeersUnknown));
    }
    listen_on_all();
    adopt_stored_arenas();
    if (folder_) {
      watch(registry_.idle_news());
      for (const int fd : folder_->news()) {
        if (fd >= 0) {
          watch(fd);
        }
      }
      adopt_saved_arena();
    }
    if (counters_) {
      serve_metrics();
    }
  }

  void run() {
    Watchdog watchdog;
    for (Instant next; dispatch(base::Deadline(next));) {
      const Instant now = base::Clock::now();
      next = connections_.maintain(now);
      if (next != base::kNever) {
        heap_.note_work(now);
      }
      next = std::min({next, watchdog.ping(now), heap_.poll(now), registry_.end_recovery_if_due()});
      const std::optional<Instant> again = folder_ ? look_after_embedding(now) : base::kNever;
      if (!again) {
        break;
      }
      next = std::min(next, *again);
    }
    sd_notify(0, "STOPPING=1");
    if (!has_descriptor_store_) {
      for (const DomainPtr& domain : registry_.all()) {
        domain->post([](Domain& stopping) { stopping.forget_arenas_without_clients(); });
      }
    }
  }

 private:
  void watch(int fd) {
    epoll_event event{.events = EPOLLIN, .data = {.fd = fd}};
    checked(epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd, &event), "watch a socket");
  }

  void listen_on_all() {
    const mode_t mode = is_for_one_user_ ? 0600 : 0666;
    listen(SocketKind::kDescriptors, base::descriptor_socket_of(options_.socket), SOCK_SEQPACKET,
           mode);
    listen(SocketKind::kGrpc, options_.socket, SOCK_STREAM, mode);
    if (!options_.admin_socket.empty()) {
      listen(SocketKind::kAdmin, options_.admin_socket, SOCK_STREAM, 0600);
    }
  }

  void listen(SocketKind kind, const std::string& path, int type, mode_t mode) {
    if (listeners_.contains(kind)) {
      return;
    }
    const int fd = listeners_.try_emplace(kind, path, type, mode, inherited_).first->second.fd();
    if (is_for_one_user_ && kind != SocketKind::kAdmin) {
      require_closed_to_others(path);
    }
    if (kind != SocketKind::kDescriptors) {
      refuse_descriptors(fd);
    }
    watch(fd);
  }

  void adopt_stored_arenas() {
    for (NamedFd& stored : std::exchange(inherited_, {})) {
      const auto entry = ArenaStateFile::parse_descriptor_name(stored.name);
      if (!entry) {
        continue;
      }
      try {
        // An arena that is refused stays in the store, for a daemon that can use it.
        registry_.open(entry->domain)->post([fd = stored.fd.release()](Domain& domain) {
          domain.adopt(base::UniqueFd(fd));
        });
      } catch (const base::Error& error) {
        log(Severity::kError, base::concat("cannot adopt ", stored.name, ": ", error.what()));
      }
    }
  }

  void adopt_saved_arena() {
    try {
      if (base::UniqueFd saved = take_saved_arena(base::saved_arena_of(options_.socket))) {
        registry_.open(own_domain_)->post([fd = saved.release()](Domain& domain) {
          domain.adopt(base::UniqueFd(fd));
        });
      }
    } catch (const std::exception& error) {
      log(Severity::kError, base::concat("cannot adopt the saved arena: ", error.what()));
    }
  }

  void save_own_arena() {
    registry_.open(own_domain_)->post([path = base::saved_arena_of(options_.socket)](Domain& idle) {
      if (idle.arenas().size() != 0) {
        save_arena(*idle.arenas().primary().memory, path);
      }
    });
  }

  // Anybody can take the port while no daemon runs. That may fail a first start by hand, where
  // somebody reads the error, but must not leave clients unserved.
  void serve_metrics() {
    try {
      metrics_.emplace(options_.config.metrics, registry_, *counters_);
    } catch (const std::exception& error) {
      if (!has_inherited_ && !registry_.state_file().awaits_any()) {
        throw;
      }
      log(Severity::kError, base::concat(error.what(), "; going on without metrics"));
    }
  }

  // Returns false once the daemon has been told to stop.
  bool dispatch(base::Deadline until) {
    std::array<epoll_event, 64> events{};
    const auto timeout =
        std::chrono::ceil<std::chrono::milliseconds>(std::min<base::Nanos>(until.left(), 24h));
    const int count =
        epoll_wait(epoll_.get(), events.data(), events.size(), static_cast<int>(timeout.count()));
    for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
      const int fd = event.data.fd;
      if (fd == signals_.get()) {
        return false;
      }
      const auto listener =
          std::ranges::find(listeners_, fd, [](const auto& entry) { return entry.second.fd(); });
      try {
        if (fd == registry_.idle_news()) {
          base::reset_eventfd(fd);
        } else if (folder_ && std::ranges::count(folder_->news(), fd) != 0) {
          folder_->take_news();
          suspect_since_ = std::min(suspect_since_, base::Clock::now());
        } else if (listener != listeners_.end()) {
          accept(listener->first, fd);
        } else {
          heap_.note_work(base::Clock::now());
          connections_.on_ready(fd);
        }
      } catch (const std::exception& error) {
        log_.write(Severity::kError, error.what());
        std::this_thread::sleep_for(10ms);  // Out of descriptors, threads or memory.
      }
    }
    return true;
  }

  void accept(SocketKind kind, int listener) {
    const int fd = accept4(listener, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd >= 0 || (errno != EAGAIN && errno != ECONNABORTED)) {
      connections_.admit(kind, ClientSocket(base::UniqueFd(checked(fd, "accept a connection"))));
      idle_since_ = base::kNever;
    }
  }

  // Returns when to call again, or nothing if the daemon is to end.
  std::optional<Instant> look_after_embedding(Instant now) {
    const bool is_idle =
        connections_.empty() && std::ranges::all_of(registry_.all(), &DomainThread::is_idle);
    idle_since_ = is_idle ? std::min(idle_since_, now) : base::kNever;
    const Instant idle_exit = base::later(idle_since_, options_.idle_exit.value_or(base::Nanos{}));
    if (now >= idle_exit) {
      save_own_arena();
      return std::nullopt;
    }
    if (suspect_since_ == base::kNever || are_files_in_place()) {
      suspect_since_ = base::kNever;
      return idle_exit;
    }
    if (is_idle) {
      return std::nullopt;  // Nobody can reach it, and it has nothing to keep.
    }
    // A removal of the whole folder may be halfway. And if it comes after the last client, the
    // domain takes a moment to count as idle.
    const Instant due = suspect_since_ + (connections_.has_clients() ? 100ms : 3s);
    if (now < due) {
      return due;
    }
    put_files_back();
    suspect_since_ = now;
    return now;
  }

  [[nodiscard]] bool are_files_in_place() const {
    return is_lock_in_place(lock_, options_.socket) && listeners_.contains(SocketKind::kGrpc) &&
           std::ranges::none_of(listeners_, is_lost);
  }

  static bool is_lost(const std::pair<const SocketKind, Listener>& entry) noexcept {
    return entry.second.has_lost_its_file();
  }

  void put_files_back() {
    try {
      folder_->restore();
      if (!is_lock_in_place(lock_, options_.socket)) {
        lock_ = lock_socket(options_.socket);
      }
      registry_.state_file().write_again();
      std::erase_if(listeners_, is_lost);
      listen_on_all();
    } catch (const std::exception& error) {
      log_.write(Severity::kError, base::concat("cannot put its files back: ", error.what()));
      if (const auto* refusal = dynamic_cast<const base::Error*>(&error);
          refusal != nullptr && refusal->code() == base::Code::kAlreadyExists) {
        // Another daemon has taken its place, and gets the arenas once the clients' connections
        // close. An orderly end would go on working on them after that.
        std::_Exit(0);
      }
    }
  }

  const ServerOptions& options_;
  const bool has_descriptor_store_ = std::getenv("NOTIFY_SOCKET") != nullptr;
  const std::string own_domain_ = options_.config.domain_of(geteuid(), {});
  const bool is_for_one_user_ = !base::can_identify_peers();
  base::UniqueFd signals_ = take_over_signals();
  std::vector<NamedFd> inherited_ = take_inherited_descriptors();
  const bool has_inherited_ = !inherited_.empty();
  std::optional<EmbeddedFolder> folder_ =
      options_.idle_exit ? std::optional<EmbeddedFolder>(options_.socket) : std::nullopt;
  base::UniqueFd lock_ = lock_socket(options_.socket);
  base::UniqueFd epoll_{checked(epoll_create1(EPOLL_CLOEXEC), "create an epoll instance")};
  std::unique_ptr<Counters> counters_ =
      options_.config.metrics.port ? std::make_unique<Counters>() : nullptr;
  DomainRegistry registry_;
  std::optional<MetricsEndpoint> metrics_;
  Connections connections_;
  std::map<SocketKind, Listener> listeners_;
  ThrottledLog log_{""};
  HeapTrimmer heap_;
  Instant idle_since_ = base::kNever;
  Instant suspect_since_ = base::kNever;  // Since when its files may have been out of place.
};

}  // namespace

void serve(const ServerOptions& options, const std::function<void()>& on_ready) {
  Server server(options);
  log(Severity::kInfo, "evringd " EVRING_VERSION_TEXT " serves " + options.socket);
  sd_notify(0, "READY=1");
  on_ready();
  server.run();
}

}  // namespace evring::daemon
