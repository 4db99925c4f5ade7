#include "tests/support/files.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <stdexcept>

#include "tests/support/posix.hpp"

namespace evring::test {

TempDir::TempDir() : creator_(getpid()) {
  std::string pattern = "/tmp/evring-test-XXXXXX";
  checked(mkdtemp(pattern.data()) == nullptr ? -1 : 0, "mkdtemp");
  path_ = pattern;
}

TempDir::~TempDir() {
  if (getpid() == creator_) {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }
}

Transcript::Transcript() : fd_(checked(memfd_create("transcript", MFD_CLOEXEC), "memfd_create")) {
  checked(fcntl(fd_, F_SETFL, O_APPEND), "fcntl");
}

Transcript::~Transcript() { close(fd_); }

std::string Transcript::text() const {
  std::string text;
  std::array<char, 4096> chunk{};
  while (const ssize_t size = checked(
             pread(fd_, chunk.data(), chunk.size(), static_cast<off_t>(text.size())), "pread")) {
    text.append(chunk.data(), size);
  }
  return text;
}

std::string read_file(const std::filesystem::path& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) {
    throw std::runtime_error("cannot read " + path.string());
  }
  std::ostringstream text;
  text << file.rdbuf();
  return text.str();
}

void write_file(const std::filesystem::path& path, std::string_view text) {
  std::ofstream file(path, std::ios::binary);
  if (!(file << text << std::flush)) {
    throw std::runtime_error("cannot write " + path.string());
  }
}

std::filesystem::path build_root() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
}

std::string program_path(std::string_view name) {
  const char* others = std::getenv("EVRING_TEST_PROGRAMS");
  const bool is_replaced = others != nullptr && (name == "evringd" || name == "evring");
  return (is_replaced ? std::filesystem::path(others) : build_root() / "bin") / name;
}

std::string library_path(std::string_view name) { return build_root() / "lib" / name; }

}  // namespace evring::test
