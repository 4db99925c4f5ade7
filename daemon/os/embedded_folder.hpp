#pragma once

#include <string>

#include "base/fd.hpp"

namespace evring::daemon {

// The folder of an embedded daemon's socket. It lies in /tmp or a scratch area, where cleaners and
// users remove it under running jobs.
class EmbeddedFolder {
 public:
  // If a daemon whose files are gone is running, this gives it time to put them back, and then
  // throws kAlreadyExists.
  explicit EmbeddedFolder(const std::string& socket);

  // Makes the folder again if it is gone. Throws if somebody else has.
  void restore();

 private:
  void keep_from_cleaners();

  std::string path_;
  base::UniqueFd presence_;  // A socket with an abstract name, which nobody can remove.
  base::UniqueFd folder_;
};

}  // namespace evring::daemon
