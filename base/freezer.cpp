#include "base/freezer.hpp"

#include <fcntl.h>

#include <array>

namespace evring::base {
namespace {

UniqueFd open_to_read(const std::string& path) {
  return UniqueFd(open(path.c_str(), O_RDONLY | O_CLOEXEC));
}

std::string text_of(const UniqueFd& file) {
  std::array<char, 4096> text{};
  return file && pread(file.get(), text.data(), text.size() - 1, 0) > 0 ? text.data() : "";
}

// The path in the line "ID:CONTROLLER:PATH" of a list of cgroups. Version 2 names no controller.
std::string cgroup_in(const std::string& list, std::string_view controller) {
  const std::string mark = concat(":", controller, ":");
  const std::size_t found = list.find(mark + "/");
  const std::size_t start = found + mark.size();
  return found == std::string::npos ? "" : list.substr(start, list.find('\n', start) - start);
}

}  // namespace

Freezer::Freezer(const std::string& process) {
  const std::string own = text_of(open_to_read("/proc/self/cgroup"));
  const std::string other = text_of(open_to_read(process + "/cgroup"));
  if (const std::string path = cgroup_in(other, ""); !path.empty() && path != cgroup_in(own, "")) {
    events_ = open_to_read(concat("/sys/fs/cgroup", path, "/cgroup.events"));
    if (!events_) {
      events_ = open_to_read(concat("/sys/fs/cgroup/unified", path, "/cgroup.events"));
    }
  }
  if (const std::string path = cgroup_in(other, "freezer");
      !path.empty() && path != cgroup_in(own, "freezer")) {
    state_ = open_to_read(concat("/sys/fs/cgroup/freezer", path, "/freezer.state"));
  }
}

// These files also say so if it is a parent cgroup that was frozen.
bool Freezer::is_frozen() const {
  return text_of(events_).find("frozen 1") != std::string::npos ||
         text_of(state_).starts_with("FROZEN");
}

}  // namespace evring::base
