// evringd's command line.
#include <CLI/CLI.hpp>
#include <filesystem>
#include <iostream>

#include "base/socket_files.hpp"
#include "daemon/config/config.hpp"
#include "daemon/os/detach.hpp"
#include "daemon/os/log.hpp"
#include "daemon/server/server.hpp"

namespace evring::daemon {
namespace {

struct Flags {
  std::string socket = base::socket_in(base::kSystemFolder);
  std::string admin_socket;
  std::string config;
  bool check_config = false;
  std::optional<std::uint16_t> metrics_port;
  std::string metrics_address;
  Severity log_level = Severity::kInfo;
  int ready_fd = -1;
  bool embedded = false;
  double idle_exit_seconds = 30;
};

void declare(CLI::App& app, Flags& flags) {
  const std::map<std::string, Severity> levels = {{"debug", Severity::kDebug},
                                                  {"info", Severity::kInfo},
                                                  {"warning", Severity::kWarning},
                                                  {"error", Severity::kError}};
  app.set_version_flag("--version", "evringd " EVRING_VERSION_TEXT);
  app.add_option("--socket", flags.socket, "The socket that clients use")
      ->type_name("PATH")
      ->capture_default_str();
  app.add_option("--admin-socket", flags.admin_socket, "A socket, mode 0600, that sees all domains")
      ->type_name("PATH");
  app.add_option("--config", flags.config, "Settings, in TOML")->type_name("FILE");
  app.add_flag("--check-config", flags.check_config, "Check the config file and exit")
      ->needs("--config");
  app.add_option("--metrics-port", flags.metrics_port, "Serve Prometheus metrics on this port")
      ->type_name("PORT")
      ->check(CLI::Range(0, UINT16_MAX).description(""));
  app.add_option("--metrics-address", flags.metrics_address, "Their address; 127.0.0.1 by default")
      ->type_name("IP")
      ->check([](const std::string& text) {
        return is_ip_address(text) ? "" : "must be an IP address with no port";
      });
  app.add_option_function<std::string>(
         "--log-level",
         [&flags, levels](const std::string& name) { flags.log_level = levels.at(name); },
         "The least that is logged; info by default")
      ->check(CLI::IsMember(levels));
  app.add_option("--ready-fd", flags.ready_fd, "Write a byte to this descriptor once serving")
      ->check(CLI::Range(3, 1 << 20).description(""));
  app.add_flag("--embedded", flags.embedded, "As libevring starts it: detached, ending when idle")
      ->excludes("--ready-fd");
  app.add_option("--idle-exit", flags.idle_exit_seconds, "How long an embedded daemon may be idle")
      ->type_name("SECONDS")
      ->check(CLI::Range(0.0, 1e9).description(""))
      ->capture_default_str()
      ->needs("--embedded");
}

Config config_of(const Flags& flags) {
  Config config = flags.config.empty() ? Config{} : load_config(flags.config);
  if (flags.metrics_port) {
    config.metrics.port = flags.metrics_port;
  }
  if (!flags.metrics_address.empty()) {
    config.metrics.address = flags.metrics_address;
  }
  return config;
}

void run(const Flags& flags) {
  const auto absolute = [](const std::string& path) {
    return path.empty() ? path : std::filesystem::absolute(path).string();
  };
  ServerOptions options{absolute(flags.socket), absolute(flags.admin_socket), config_of(flags),
                        std::nullopt};
  if (flags.check_config) {
    std::cout << flags.config << " is valid\n";
    return;
  }
  base::UniqueFd ready(flags.ready_fd);
  if (flags.embedded) {
    ready = detach(base::log_file_of(options.socket));
    options.idle_exit = std::chrono::duration_cast<base::Nanos>(
        std::chrono::duration<double>(flags.idle_exit_seconds));
  }
  serve(options, [&ready] {
    if (ready && write(ready.get(), "\n", 1) != 1) {
      log(Severity::kWarning, "nobody was there to hear that the daemon is ready");
    }
    ready.reset();
  });
}

}  // namespace
}  // namespace evring::daemon

int main(int argc, char** argv) {
  using namespace evring::daemon;
  try {
    CLI::App app("Owns the shared memory through which processes share evring's events.",
                 "evringd");
    Flags flags;
    declare(app, flags);
    try {
      app.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      return app.exit(error) == 0 ? 0 : 2;
    }
    start_logging(flags.log_level);
    evring::base::read_time_namespace();
    run(flags);
    return 0;
  } catch (const std::exception& error) {
    log_fatal(error.what());
    return 1;
  }
}
