// Temporary folders, whole files, and the paths of what was built.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>
#include <string_view>

namespace evring::test {

// A fresh folder of mode 0700, with a path short enough for sockets. Removed by its creator only.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] std::string operator/(std::string_view name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
  pid_t creator_;
};

// A nameless file that forked processes append to. Unlike a pipe it never fills.
class Transcript {
 public:
  Transcript();
  Transcript(const Transcript&) = delete;
  Transcript& operator=(const Transcript&) = delete;
  ~Transcript();

  [[nodiscard]] int fd() const { return fd_; }
  [[nodiscard]] std::string text() const;

 private:
  int fd_;
};

std::string read_file(const std::filesystem::path& path);
void write_file(const std::filesystem::path& path, std::string_view text);

// The folder that holds bin/ and lib/, wherever it has been moved.
std::filesystem::path build_root();
std::string program_path(std::string_view name);
std::string library_path(std::string_view name);

}  // namespace evring::test
