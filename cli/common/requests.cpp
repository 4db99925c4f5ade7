#include "cli/common/requests.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <evring/evring.hpp>
#include <filesystem>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "cli/common/table.hpp"

namespace evring::cli {
namespace {

std::string admin_socket_path() {
  return std::filesystem::path(socket_path()).replace_filename("admin.sock");
}

}  // namespace

std::optional<std::string> admin_socket() {
  const std::string path = admin_socket_path();
  return access(path.c_str(), W_OK) == 0 ? std::optional(path) : std::nullopt;
}

std::string socket_of(const Arguments& arguments) {
  if (!arguments.socket.empty()) {
    return arguments.socket;
  }
  if (arguments.all_domains && !admin_socket()) {
    const int error = errno;
    base::fail_system(error, "--all needs the admin socket, " + admin_socket_path());
  }
  // The ordinary socket serves the caller's own domain, and says why it refuses another.
  return arguments.all_domains || !arguments.domain.empty() ? admin_socket().value_or(socket_path())
                                                            : socket_path();
}

void prepare_library(const Arguments& arguments) {
  if (rlimit limit{}; getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur < rlim_t{2} << 30) {
    base::fail(base::Code::kQuotaExceeded, "`ulimit -v` is ", limit.rlim_cur >> 20,
               " MiB, and this command needs 2048");
  }
  if (!arguments.socket.empty()) {
    setenv("EVRING_SOCKET", std::filesystem::absolute(arguments.socket).c_str(), 1);
  }
}

v1::Process own_process() {
  v1::Process process;
  process.set_pid(getpid());
  process.set_command(printable(program_invocation_short_name));
  process.set_label(printable(base::environment("EVRING_LABEL")));
  return process;
}

}  // namespace evring::cli
