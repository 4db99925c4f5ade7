// The embedded daemon's folder. In /tmp anybody could have put one there first, with a daemon of
// their own in it.
#pragma once

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <string>

#include "base/error.hpp"

namespace evring::base {

// A folder that does not exist passes.
inline void require_private_folder(const std::string& folder) {
  struct stat status{};
  if (lstat(folder.c_str(), &status) == 0 &&
      (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || (status.st_mode & 077) != 0)) {
    fail(Code::kPermissionDenied, folder, " must be a folder of user ", geteuid(),
         " with mode 0700, to hold the embedded daemon's socket");
  }
}

// Throws kUnavailable if it cannot be made.
inline void make_private_folder(const std::string& folder) {
  if (mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST) {
    fail(Code::kUnavailable, "create ", folder, ": ", errno_text(errno));
  }
  require_private_folder(folder);
}

}  // namespace evring::base
