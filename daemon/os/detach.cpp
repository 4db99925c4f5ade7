#include "daemon/os/detach.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <vector>

namespace evring::daemon {
namespace {

using base::checked;

constexpr off_t kMaxLogBytes = 1 << 20;

// glibc 2.28 has no closefrom().
void close_inherited_files() {
  const std::vector<std::filesystem::path> open(
      std::filesystem::directory_iterator("/proc/self/fd"), {});
  for (const std::filesystem::path& file : open) {
    if (const int fd = std::stoi(file.filename()); fd > STDERR_FILENO) {
      close(fd);
    }
  }
}

void redirect(int target, const std::string& path, int flags) {
  base::UniqueFd file(checked(open(path.c_str(), flags | O_NOFOLLOW, 0600), "open " + path));
  checked(dup2(file.get(), target), "redirect to " + path);
  if (file.get() == target) {
    file.release();
  }
}

}  // namespace

base::UniqueFd detach(const std::string& log_file) {
  close_inherited_files();
  // If systemd has set these, they are for the program that started this one.
  for (const char* name : {"NOTIFY_SOCKET", "WATCHDOG_USEC", "LISTEN_FDS", "JOURNAL_STREAM"}) {
    unsetenv(name);
  }
  struct stat log{};
  const bool too_long = stat(log_file.c_str(), &log) == 0 && log.st_size > kMaxLogBytes;
  redirect(STDIN_FILENO, "/dev/null", O_RDONLY);
  redirect(STDOUT_FILENO, "/dev/null", O_WRONLY);
  redirect(STDERR_FILENO, log_file, O_WRONLY | O_CREAT | O_APPEND | (too_long ? O_TRUNC : 0));
  checked(chdir("/"), "change to /");
  // The process that started the daemon may be pinned to one core and spin there, so the daemon
  // must not inherit its affinity.
  cpu_set_t every_cpu;
  std::memset(&every_cpu, 0xFF, sizeof every_cpu);
  sched_setaffinity(0, sizeof every_cpu, &every_cpu);
  // Nor its soft limits.
  for (const auto resource : {RLIMIT_AS, RLIMIT_CPU, RLIMIT_DATA, RLIMIT_FSIZE, RLIMIT_NPROC}) {
    if (rlimit limit{}; getrlimit(resource, &limit) == 0) {
      limit.rlim_cur = limit.rlim_max;
      setrlimit(resource, &limit);
    }
  }

  std::array<int, 2> ends{};
  checked(pipe2(ends.data(), O_CLOEXEC), "open a pipe");
  const base::UniqueFd reader(ends[0]);
  base::UniqueFd writer(ends[1]);
  if (checked(fork(), "fork") != 0) {
    writer.reset();
    char ready = 0;
    _exit(read(reader.get(), &ready, 1) == 1 ? 0 : 1);
  }
  return writer;
}

}  // namespace evring::daemon
