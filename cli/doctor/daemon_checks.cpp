#include "cli/doctor/daemon_checks.hpp"

#include <unistd.h>

#include <evring/evring.hpp>
#include <filesystem>

#include "base/environment.hpp"
#include "base/socket_files.hpp"
#include "base/unix_socket.hpp"
#include "cli/common/requests.hpp"
#include "cli/common/wording.hpp"

namespace evring::cli {
namespace {

using base::concat;

bool is_system_socket(const std::string& socket) {
  return socket == base::socket_in(base::kSystemFolder);
}

std::string advice_on_socket(const std::string& socket, const base::Error& error) {
  if (error.code() == base::Code::kPermissionDenied) {
    return "Give this user access to the socket and to each folder above it.";
  }
  if (is_system_socket(socket)) {
    return "Run `sudo systemctl enable --now evringd.socket`. In a container, mount the folder "
           "/run/evring, not the socket in it.";
  }
  return "Start `evringd --socket PATH` there, or correct --socket or $EVRING_SOCKET.";
}

// Whether a program could start an embedded daemon. The doctor's own trial daemon proves nothing
// about that, as it runs in a temporary folder.
Check check_embedded_folder(const std::string& socket) {
  const std::filesystem::path folder = std::filesystem::path(socket).parent_path();
  const std::filesystem::path written =
      access(folder.c_str(), F_OK) == 0 ? folder : folder.parent_path();
  if (access(written.c_str(), W_OK | X_OK) != 0) {
    const int error = errno;
    return make_check(
        "socket", Check::FAILED,
        concat("no daemon can be started in ", folder.string(), ": ", base::errno_text(error)),
        "Set $EVRING_EMBEDDED_DIR to a folder that this user can create.");
  }
  return make_check("socket", Check::OK, "the first program starts a daemon on " + socket);
}

DaemonHealth check_socket(const Arguments& arguments, const CheckSink& report) {
  std::string socket;
  try {
    socket = socket_of(arguments);
    base::connect_to(socket, SOCK_STREAM);
    report(make_check("socket", Check::OK, socket));
    return DaemonHealth::kServing;
  } catch (const base::Error& error) {
    if (dynamic_cast<const base::NoListener*>(&error) != nullptr && arguments.socket.empty() &&
        base::environment("EVRING_SOCKET").empty() && !is_system_socket(socket)) {
      const Check check = check_embedded_folder(socket);
      report(check);
      return check.outcome() == Check::OK ? DaemonHealth::kOnDemand : DaemonHealth::kUnusable;
    }
    report(make_check("socket", Check::FAILED, error.what(), advice_on_socket(socket, error)));
  } catch (const Error& error) {  // The library refuses the embedded folder, or a variable.
    report(make_check("socket", Check::FAILED, error.what(),
                      error.status() == EVRING_PERMISSION_DENIED
                          ? "Remove the folder, or set $EVRING_EMBEDDED_DIR to one of your own."
                          : "Correct or unset the variable."));
  }
  return DaemonHealth::kUnusable;
}

Check check_versions(const v1::Status& status) {
  const std::string library = evring_version();
  if (library == EVRING_VERSION_TEXT && library == status.version()) {
    return make_check("versions", Check::OK, "the command, library and daemon are " + library);
  }
  return make_check("versions", Check::WARNING,
                    concat("the command is " EVRING_VERSION_TEXT ", the library ", library,
                           " and the daemon ", status.version()),
                    "They work together if the host check passes. After an upgrade, restart the "
                    "daemon: events survive that.");
}

// All domains, if this user may see them. Under sudo, the caller's own is rarely the full one.
v1::Status widest_status(const v1::Status& own, const Arguments& arguments) {
  const auto socket = arguments.socket.empty() ? admin_socket() : std::nullopt;
  try {
    return socket ? Connection(*socket).call(v1::GetStatusRequest()) : own;
  } catch (const base::Error&) {
    return own;  // An earlier daemon has left the file.
  }
}

void check_limits(const v1::Status& status, const CheckSink& report) {
  bool has_room = true;
  const auto weigh = [&](const std::string& whose, std::uint64_t used, std::uint64_t limit,
                         const char* unit, const char* key) {
    if (limit != 0 && used >= limit - limit / 10) {
      has_room = false;
      report(make_check("limits", used >= limit ? Check::FAILED : Check::WARNING,
                        concat(whose, " uses ", used, " of ", limit, " ", unit),
                        concat("Look for a leak with `evring clients`, or raise limits.", key,
                               " in evringd.toml.")));
    }
  };
  const auto mib_of = [](std::uint64_t bytes) { return (bytes + (1 << 19)) >> 20; };
  const std::uint64_t max_mib = mib_of(status.max_memory_bytes());
  if (status.admin()) {
    weigh("the daemon", mib_of(status.memory_bytes()), max_mib, "MiB", "memory_mib");
  }
  for (const v1::DomainStatus& domain : status.domains()) {
    if (!status.admin()) {
      weigh(domain.name(), mib_of(domain.memory_bytes()), max_mib, "MiB", "memory_mib");
    }
    weigh(domain.name(), domain.clients(), domain.max_clients(), "clients", "clients_per_domain");
    weigh(domain.name(), domain.events() + domain.retired_rings(), domain.max_events(),
          "events, retired ones included", "events_per_domain");
    weigh(domain.name(), domain.recorders(), domain.max_recorders(), "recorders",
          "events_per_domain");
    weigh(domain.name(), domain.wait_entries(), domain.max_wait_entries(), "wait entries",
          "events_per_domain");
    weigh(domain.name(), domain.buffers(), domain.max_buffers(), "buffers", "buffers_per_domain");
    weigh(domain.name(), domain.buffer_bytes() >> 20, domain.max_buffer_bytes() >> 20,
          "MiB of buffers", "buffer_mib_per_domain");
    weigh(domain.name(), domain.waits(), domain.max_waits(), "waiting calls", "waits_per_domain");
  }
  if (has_room) {
    report(make_check("limits", Check::OK,
                      concat("events, clients, calls and memory are below 90%",
                             status.admin() || status.embedded()
                                 ? ""
                                 : "; other domains' memory counts too, and shows under sudo")));
  }
}

// Each relay shows its links as events.
void check_links(const Arguments& arguments, const CheckSink& report) {
  Arguments links = arguments;
  links.prefix = relay::kLinkPrefix;
  Connection daemon = connect(arguments);
  const auto list = read_list<v1::ListEventsRequest>(daemon, links);
  int up = 0;
  for (const v1::Event& link : list.events()) {
    if (link.label().starts_with("up")) {
      ++up;
      continue;
    }
    report(make_check("relay", Check::FAILED,
                      concat("the link to ", link.name().substr(link.name().rfind('/') + 1), " is ",
                             link.label()),
                      link.label().starts_with("down")
                          ? "See that the relay there runs, that no firewall is in between, that "
                            "both have the same --job and certificates of one authority, and that "
                            "those are for the --peer or the --server-name."
                          : "Give each host's events names of their own. Until then, that name "
                            "means this host's event."));
  }
  if (up != 0) {
    report(make_check("relay", Check::OK,
                      concat(up, " of ", count_of(list.events_size(), "link"), " up")));
  }
}

}  // namespace

DaemonHealth check_daemon(const Arguments& arguments, const CheckSink& report) {
  if (const DaemonHealth health = check_socket(arguments, report);
      health != DaemonHealth::kServing) {
    return health;
  }
  v1::Status status;
  try {
    status = connect(arguments).call(v1::GetStatusRequest());
  } catch (const base::Error& error) {
    report(make_check(
        "daemon", Check::FAILED, error.what(),
        error.code() == base::Code::kQuotaExceeded
            ? "See who uses the daemon with `sudo evring clients --all`, or raise that limit in "
              "evringd.toml."
            : "See whether evringd is stopped or fails to start, and read its log: "
              "`journalctl -u evringd`, or the .log file beside an embedded one's socket."));
    return DaemonHealth::kUnusable;
  }
  report(
      make_check("daemon", Check::OK,
                 concat(status.embedded() ? "embedded, " : "", "pid ", status.pid(), ", up ",
                        describe(status.uptime()),
                        status.domains_size() == 1 ? "; domain " + status.domains(0).name() : "")));
  report(check_versions(status));
  check_limits(widest_status(status, arguments), report);
  if (!status.admin()) {
    check_links(arguments, report);
  }
  return status.admin() ? DaemonHealth::kUnusable : DaemonHealth::kServing;
}

}  // namespace evring::cli
