// The memory that a test shares with its compat-traffic processes.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include "base/error.hpp"
#include "base/fd.hpp"

namespace evring::test {

struct Scoreboard {
  std::uint64_t ball;  // Plain memory that the two players add to in turn. Only events order that.
  std::atomic<std::uint64_t> rallies;
  std::atomic<std::uint64_t> names;
  std::atomic<bool> is_over;

  // Makes the file, full of zeros, if there is none.
  static std::shared_ptr<Scoreboard> map(const std::string& path) {
    const base::UniqueFd file(
        base::checked(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600), "open " + path));
    base::checked(ftruncate(file.get(), sizeof(Scoreboard)), "size " + path);
    void* memory =
        mmap(nullptr, sizeof(Scoreboard), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
    base::checked(memory == MAP_FAILED ? -1 : 0, "map " + path);
    return {static_cast<Scoreboard*>(memory),
            [](Scoreboard* board) { munmap(board, sizeof *board); }};
  }
};

}  // namespace evring::test
