#pragma once

#include <array>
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

  // One of these is readable when the daemon's files may have gone, until take_news() is called.
  // The first is -1 if the user has no inotify instance left.
  [[nodiscard]] std::array<int, 2> news() const noexcept {
    return {changes_.get(), presence_.get()};
  }
  void take_news() const;

 private:
  void watch();

  std::string path_;
  // A socket with an abstract name, which nobody can remove. A daemon that is starting knocks at
  // it, which tells this one of a loss that inotify has missed, as on a network file system.
  base::UniqueFd presence_;
  base::UniqueFd changes_;
  base::UniqueFd folder_;
};

}  // namespace evring::daemon
