#include "daemon/runtime/arena_state_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <sstream>

#include "base/text.hpp"
#include "daemon/os/log.hpp"

namespace evring::daemon {
namespace {

constexpr std::string_view kDescriptorPrefix = "arena.";

std::optional<ArenaStateFile::Entry> make_entry(std::string_view id_text, std::string domain) {
  ArenaStateFile::Entry entry{std::move(domain), {}};
  return base::from_hex(id_text, std::as_writable_bytes(std::span(entry.id))) ? std::optional(entry)
                                                                              : std::nullopt;
}

// "arena.ID.DOMAIN", with '=' for ':', which separates systemd's names.
std::string descriptor_name(std::string domain, const shm::ArenaId& id) {
  std::ranges::replace(domain, ':', '=');
  return base::concat(kDescriptorPrefix, shm::to_text(id), ".", domain);
}

}  // namespace

ArenaStateFile::ArenaStateFile(std::string path) : path_(std::move(path)) {
  std::ifstream file(path_);
  // Unknown lines and extra words are skipped, since a later version may have written them.
  for (std::string line; std::getline(file, line);) {
    std::string kind;
    std::string id;
    std::string domain;
    if (std::istringstream words(line); words >> kind >> id >> domain && kind == "arena") {
      if (const auto entry = make_entry(id, domain)) {
        awaited_.insert(*entry);
      }
    }
  }
}

std::optional<ArenaStateFile::Entry> ArenaStateFile::parse_descriptor_name(std::string_view name) {
  if (!name.starts_with(kDescriptorPrefix)) {
    return std::nullopt;
  }
  name.remove_prefix(kDescriptorPrefix.size());
  const std::size_t dot = name.find('.');
  std::string domain(name.substr(dot + 1));
  std::ranges::replace(domain, '=', ':');
  return make_entry(name.substr(0, dot), domain);
}

void ArenaStateFile::remember(const std::string& domain, const shm::Arena& arena) {
  const int fd = arena.fd();
  struct stat file{};
  base::checked(fstat(fd, &file), "examine the arena");
  {
    // Two threads reaping one arena would free each other's slots. It happens when the config
    // moves a user who has clients to another domain.
    const std::scoped_lock lock(mutex_);
    for (const auto& [entry, inode] : present_) {
      if (inode == file.st_ino) {
        base::fail(base::Code::kAlreadyExists, "the arena belongs to domain ", entry.domain,
                   ", and the caller to ", domain, " now; restart the caller");
      }
    }
    present_[{domain, arena.id()}] = file.st_ino;
    awaited_.erase({domain, arena.id()});
    save();
  }
  // systemd ignores a descriptor that it has already.
  const std::string request = "FDSTORE=1\nFDPOLL=0\nFDNAME=" + descriptor_name(domain, arena.id());
  sd_pid_notify_with_fds(0, 0, request.c_str(), &fd, 1);
}

void ArenaStateFile::forget(const std::string& domain, const shm::ArenaId& id) {
  sd_notify(0, ("FDSTOREREMOVE=1\nFDNAME=" + descriptor_name(domain, id)).c_str());

  const std::scoped_lock lock(mutex_);
  present_.erase({domain, id});
  save();
}

std::vector<shm::ArenaId> ArenaStateFile::awaited_by(const std::string& domain) const {
  const std::scoped_lock lock(mutex_);
  std::vector<shm::ArenaId> ids;
  for (const Entry& entry : awaited_) {
    if (entry.domain == domain) {
      ids.push_back(entry.id);
    }
  }
  return ids;
}

bool ArenaStateFile::awaits_any() const {
  const std::scoped_lock lock(mutex_);
  return !awaited_.empty();
}

void ArenaStateFile::stop_awaiting() {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(save_awaited_, false) && !awaited_.empty()) {
    save();
  }
}

void ArenaStateFile::write_again() const {
  const std::scoped_lock lock(mutex_);
  save();
}

std::vector<std::string> ArenaStateFile::domains_with(const shm::ArenaId& id) const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::string> domains;
  for (const auto& [entry, inode] : present_) {
    if (entry.id == id) {
      domains.push_back(entry.domain);
    }
  }
  return domains;
}

// No fsync: arenas do not survive the machine either.
void ArenaStateFile::save() const {
  std::set<Entry> entries;
  for (const auto& [entry, inode] : present_) {
    entries.insert(entry);
  }
  if (save_awaited_) {
    entries.insert(awaited_.begin(), awaited_.end());
  }
  std::string text;
  for (const Entry& entry : entries) {
    text += base::concat("arena ", shm::to_text(entry.id), " ", entry.domain, "\n");
  }
  const std::string draft = path_ + "~";
  const base::UniqueFd file(
      open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0600));
  if (!file || write(file.get(), text.data(), text.size()) != std::ssize(text) ||
      std::rename(draft.c_str(), path_.c_str()) != 0) {
    log(Severity::kWarning,
        base::concat("cannot write ", path_, ": ", base::errno_text(errno),
                     "; after a restart, names may be missing until their clients are back"));
  }
}

}  // namespace evring::daemon
