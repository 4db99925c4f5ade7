#include "client/control/endpoint.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <thread>

#include "base/environment.hpp"
#include "base/private_folder.hpp"
#include "base/socket_files.hpp"

namespace evring::client {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using base::checked;
using base::Code;

// Taken when the library is loaded, since the path may be relative to a folder that is left later.
// Never destroyed, since the LivenessThread runs on through exit().
const fs::path& library_folder = *new fs::path([] {
  Dl_info library{};
  std::error_code ignored;
  return dladdr("an address in this library", &library) != 0
             ? fs::weakly_canonical(library.dli_fname, ignored).parent_path()
             : fs::path();
}());

void make_private(const std::string& folder) {
  try {
    base::make_private_folder(folder);
  } catch (const base::Error& error) {
    if (error.code() == Code::kUnavailable) {
      throw CannotStart(error.what());
    }
    throw;
  }
}

// The daemon would inherit a hard limit, and then fail all of the user's other processes too.
void require_limits_for_daemon() {
  constexpr rlim_t kGiB = rlim_t{1} << 30;
  const auto require = [](auto resource, const char* flag, rlim_t needed) {
    if (rlimit limit{}; getrlimit(resource, &limit) == 0 && limit.rlim_max < needed) {
      throw CannotStart(base::concat("`ulimit ", flag, "` is ", limit.rlim_max >> 20,
                                     " MiB, and it needs ", needed >> 20,
                                     "; raise that, or start it from another process"));
    }
  };
  // An arena is a sparse file of nearly 1 GiB. The rest is a margin, for threads and heaps.
  require(RLIMIT_FSIZE, "-f", kGiB + kGiB / 4);
  require(RLIMIT_AS, "-v", 3 * kGiB);
}

std::string find_daemon() {
  // The installed tree, the build tree, and a bundle that keeps them side by side.
  for (const char* relative : {EVRING_BIN_FROM_LIB, "../bin", "."}) {
    if (const fs::path path = library_folder / relative / "evringd";
        access(path.c_str(), X_OK) == 0) {
      return path.lexically_normal();
    }
  }
  throw CannotStart(base::concat(
      "there is no evringd in ", (library_folder / EVRING_BIN_FROM_LIB).lexically_normal().string(),
      "; install it, or set EVRING_SOCKET to a running daemon's socket"));
}

// No fork(): it is slow in a large process, and would run the application's fork handlers.
// evringd forks again by itself, so the application is left with no child.
pid_t spawn_daemon(std::string socket) {
  std::string program = find_daemon();
  std::string embedded = "--embedded";
  std::string socket_flag = "--socket";
  const std::array<char*, 5> arguments = {program.data(), embedded.data(), socket_flag.data(),
                                          socket.data(), nullptr};
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  pid_t pid = 0;
  const int error =
      posix_spawn(&pid, program.c_str(), nullptr, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) {
    throw CannotStart(program + ": " + base::errno_text(error));
  }
  return pid;
}

bool is_served(const std::string& socket) { return base::has_listener(socket, SOCK_STREAM); }

// If so, the system's daemon has been installed under running jobs, whose new workers must stay
// with them.
bool has_own_daemon(const std::string& folder) {
  try {
    base::require_private_folder(folder);
    return is_served(base::socket_in(folder));
  } catch (const base::Error&) {
    return false;
  }
}

}  // namespace

Endpoint::Endpoint() {
  if (const std::string socket = base::environment("EVRING_SOCKET"); !socket.empty()) {
    socket_ = fs::absolute(socket);
    return;
  }
  const std::string folder = base::environment("EVRING_EMBEDDED_DIR");
  const std::string usual = base::concat("/tmp/evring-", geteuid());
  if (folder.empty() && access(base::kSystemFolder, F_OK) == 0 && !has_own_daemon(usual)) {
    socket_ = base::socket_in(base::kSystemFolder);
    return;
  }
  embedded_folder_ = folder.empty() ? usual : fs::absolute(folder).string();
  base::require_private_folder(embedded_folder_);
  socket_ = base::socket_in(embedded_folder_);
}

base::Connection Endpoint::connect_for_grpc(base::Deadline deadline) {
  return connect(socket_, SOCK_STREAM, deadline);
}

base::Connection Endpoint::connect_for_descriptors(base::Deadline deadline) {
  return connect(base::descriptor_socket_of(socket_), SOCK_SEQPACKET, deadline);
}

base::Connection Endpoint::connect(const std::string& path, int type, base::Deadline deadline) {
  if (!is_embedded()) {
    return base::connect_to(path, type);
  }
  // The check below would then pass for anybody's daemon, so the folder has to vouch for it.
  if (!base::can_identify_peers()) {
    make_private(embedded_folder_);
  }
  const auto connect_to_own = [&] {
    base::Connection connection = base::connect_to(path, type);
    const ucred daemon = base::peer_of(connection.fd());
    if (daemon.uid != geteuid()) {
      base::fail(Code::kPermissionDenied, "the daemon on ", path, " is run by user ", daemon.uid);
    }
    last_daemon_.store(daemon.pid);
    return connection;
  };
  try {
    if (base::Connection connection = connect_to_own(); !freezer_of(connection).is_frozen()) {
      return connection;
    }
  } catch (const base::NoListener&) {  // It is started below.
  }
  start_embedded_daemon(deadline);
  return connect_to_own();
}

base::Freezer Endpoint::freezer_of(const base::Connection& connection) const {
  return is_embedded() ? base::Freezer(base::concat("/proc/", base::peer_of(connection.fd()).pid))
                       : base::Freezer();
}

bool Endpoint::has_replaced(pid_t daemon) try {
  return daemon != 0 &&
         base::peer_of(connect_for_grpc(base::Deadline::after(2s)).fd()).pid != daemon;
} catch (const base::Error&) {
  return false;
}

// A suspended daemon would hold up the user's other jobs, and one that is killed loses nothing.
void Endpoint::end_if_suspended() const try {
  const base::Connection connection = base::connect_to(socket_, SOCK_STREAM);
  const base::Freezer freezer = freezer_of(connection);
  if (!freezer.is_frozen()) {
    return;
  }
  std::this_thread::sleep_for(100ms);  // The whole machine may be waking, one cgroup after another.
  if (freezer.is_frozen() && kill(base::peer_of(connection.fd()).pid, SIGKILL) == 0) {
    // Under version 1 of cgroups it keeps these until it is thawed, though it never runs again.
    for (const std::string& file :
         {socket_, base::descriptor_socket_of(socket_), base::lock_file_of(socket_)}) {
      unlink(file.c_str());
    }
  }
} catch (const base::NoListener&) {
  return;
}

void Endpoint::start_embedded_daemon(base::Deadline deadline) {
  make_private(embedded_folder_);

  // This lock only saves starting many: daemons keep each other out by themselves. So a stopped
  // holder is not waited for long. It is a record lock, which a forked child does not inherit.
  const std::scoped_lock one_thread(start_mutex_);
  const std::string lock_path = base::start_lock_of(socket_);
  const base::UniqueFd lock(
      checked(open(lock_path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600), "open " + lock_path));
  const base::Deadline patience(std::min(deadline.at(), base::Clock::now() + 500ms));
  while (lockf(lock.get(), F_TLOCK, 0) != 0 && !patience.passed()) {
    std::this_thread::sleep_for(2ms);
  }
  end_if_suspended();
  if (is_served(socket_)) {
    return;
  }
  require_limits_for_daemon();
  // The child ends as soon as the daemon serves or has failed. waitpid() fails if the application
  // has reaped it.
  const pid_t child = spawn_daemon(socket_);
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0 && !deadline.passed()) {
    std::this_thread::sleep_for(1ms);
  }
  if (status != 0 && !is_served(socket_)) {
    base::fail(Code::kUnavailable, "the embedded daemon failed to start; see ",
               base::log_file_of(socket_));
  }
}

}  // namespace evring::client
