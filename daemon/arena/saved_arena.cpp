#include "daemon/arena/saved_arena.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <vector>

namespace evring::daemon {
namespace {

constexpr off_t kMostSavedBytes = 32 << 20;

struct Part {
  off_t offset;
  off_t length;
};

}  // namespace

void save_arena(const shm::Arena& arena, const std::string& path) {
  struct stat memory{};
  base::checked(fstat(arena.fd(), &memory), "examine the arena");
  if (memory.st_blocks * S_BLKSIZE > kMostSavedBytes) {
    return;
  }
  const std::string draft = path + "~";
  std::ofstream file;
  file.exceptions(std::ios::failbit | std::ios::badbit);
  file.open(draft, std::ios::binary);
  file.write(reinterpret_cast<const char*>(&memory.st_size), sizeof memory.st_size);
  const auto* bytes = reinterpret_cast<const char*>(&arena.header());
  const auto mapped = static_cast<off_t>(arena.mapped_bytes());
  for (Part part{}; (part.offset = lseek(arena.fd(), part.offset + part.length, SEEK_DATA)) >= 0 &&
                    part.offset < mapped;) {
    part.length = std::min(lseek(arena.fd(), part.offset, SEEK_HOLE), mapped) - part.offset;
    if (file.tellp() + part.length > kMostSavedBytes) {  // The kernel cannot tell where holes are.
      std::filesystem::remove(draft);
      return;
    }
    file.write(reinterpret_cast<const char*>(&part), sizeof part);
    file.write(bytes + part.offset, part.length);
  }
  file.write(std::string(sizeof(Part), '\0').data(), sizeof(Part));
  file.close();
  std::filesystem::rename(draft, path);
}

base::UniqueFd take_saved_arena(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) {
    return {};
  }
  std::filesystem::remove(path);
  const auto read = [&](void* place, off_t length) {
    if (!file.read(static_cast<char*>(place), length)) {
      base::fail(base::Code::kInvalidArgument, path, " is cut short");
    }
  };
  off_t size = 0;
  read(&size, sizeof size);
  base::UniqueFd memory = shm::Arena::create_file(size);
  for (Part part{}; read(&part, sizeof part), part.length != 0;) {
    if (part.length < 0 || part.length > kMostSavedBytes) {
      base::fail(base::Code::kInvalidArgument, path, " is not a saved arena");
    }
    std::vector<char> bytes(part.length);
    read(bytes.data(), part.length);
    base::checked(pwrite(memory.get(), bytes.data(), bytes.size(), part.offset), "fill the arena");
  }
  return memory;
}

}  // namespace evring::daemon
