// Owning file descriptors, and checking system calls.
#pragma once

#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <string_view>
#include <utility>

#include "base/error.hpp"

namespace evring::base {

class UniqueFd {
 public:
  UniqueFd() noexcept = default;
  explicit UniqueFd(int fd) noexcept : fd_(fd) {}
  UniqueFd(UniqueFd&& other) noexcept : fd_(other.release()) {}
  UniqueFd& operator=(UniqueFd&& other) noexcept {
    reset(other.release());
    return *this;
  }
  ~UniqueFd() { reset(); }

  [[nodiscard]] int get() const noexcept { return fd_; }
  explicit operator bool() const noexcept { return fd_ >= 0; }

  int release() noexcept { return std::exchange(fd_, -1); }

  void reset(int fd = -1) noexcept {
    if (const int old = std::exchange(fd_, fd); old >= 0) {
      ::close(old);
    }
  }

 private:
  int fd_ = -1;
};

// Passes on a system call's result, or throws if it is negative.
template <class Result>
Result checked(Result result, std::string_view attempt) {
  if (result < 0) {
    fail_system(errno, attempt);
  }
  return result;
}

inline UniqueFd open_eventfd() {
  return UniqueFd(checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "open an eventfd"));
}

// Makes a readable eventfd unreadable again.
inline void reset_eventfd(int fd) noexcept {
  eventfd_t ignored = 0;
  eventfd_read(fd, &ignored);
}

// As far as the process may. Returns the new limit.
inline std::uint64_t raise_limit_on_open_files() {
  rlimit files{};
  checked(getrlimit(RLIMIT_NOFILE, &files), "read the limit on open files");
  files.rlim_cur = files.rlim_max;
  checked(setrlimit(RLIMIT_NOFILE, &files), "raise the limit on open files");
  return files.rlim_cur;
}

}  // namespace evring::base
