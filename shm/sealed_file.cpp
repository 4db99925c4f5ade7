#include "shm/sealed_file.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>

namespace evring::shm {
namespace {

// With F_SEAL_SEAL, or a client could add a write seal that keeps others from mapping the file.
constexpr int kSeals = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL;

}  // namespace

base::UniqueFd create_sealed_file(const char* name, std::uint64_t bytes) {
  base::UniqueFd fd(
      base::checked(memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING), "create shared memory"));
  base::checked(ftruncate(fd.get(), static_cast<off_t>(bytes)), "size shared memory");
  base::checked(fcntl(fd.get(), F_ADD_SEALS, kSeals), "seal shared memory");
  return fd;
}

const char* flaw_of_sealed_file(int fd, std::uint64_t bytes) noexcept {
  // Anything but a sealed tmpfs file could shrink or run out of huge pages under a mapping.
  if (const int seals = fcntl(fd, F_GET_SEALS); seals < 0 || (seals & kSeals) != kSeals) {
    return "it is not a sealed memfd";
  }
  if (struct statfs system{}; fstatfs(fd, &system) != 0 || system.f_type != TMPFS_MAGIC) {
    return "it is not in ordinary memory";
  }
  if (struct stat file{};
      fstat(fd, &file) != 0 || static_cast<std::uint64_t>(file.st_size) < bytes) {
    return "it is smaller than it claims";
  }
  return nullptr;
}

void reserve(int fd, std::uint64_t offset, std::uint64_t bytes) {
  // In steps, since a signal undoes the whole of a call.
  constexpr std::uint64_t kStep = std::uint64_t{4} << 20;
  for (const std::uint64_t end = offset + bytes; offset < end;) {
    const std::uint64_t step = std::min(kStep, end - offset);
    if (fallocate(fd, 0, static_cast<off_t>(offset), static_cast<off_t>(step)) == 0) {
      offset += step;
    } else if (errno != EINTR) {
      base::fail_system(errno, "reserve shared memory");
    }
  }
}

}  // namespace evring::shm
