#pragma once

#include <cstdint>
#include <map>

#include "base/fd.hpp"
#include "shm/arena.hpp"
#include "shm/buffer.hpp"

namespace evring::daemon {

// The descriptors of an arena's buffers and channels (shm/buffer.hpp). The daemon maps none of
// them.
class BufferTable {
 public:
  struct Kept {
    shm::MemoryPart part;
    base::UniqueFd fd;
  };
  using Parts = std::map<std::uint32_t, Kept>;

  struct Usage {
    std::uint64_t descriptors = 0;
    std::uint64_t bytes = 0;
    std::uint64_t channels = 0;

    Usage& operator+=(const Usage& other) noexcept;
  };

  explicit BufferTable(const shm::Arena& arena) : arena_(arena) {}

  // The anchor must be on its ring, and any earlier version of the part is dropped.
  void keep(Kept kept);

  // These two return null if there is none.
  [[nodiscard]] const Parts* parts_of(const shm::Handle& anchor) const noexcept;
  [[nodiscard]] const Kept* find(const shm::Handle& anchor, std::uint32_t index) const noexcept;

  // These drop the memory whose anchor has no holder left.
  void drop_if_unheld(std::uint32_t ring);
  void drop_all_unheld();

  [[nodiscard]] const Usage& usage() const noexcept { return usage_; }

 private:
  void count(const shm::MemoryPart& part, int sign) noexcept;

  const shm::Arena& arena_;
  std::map<std::uint32_t, Parts> by_ring_;
  Usage usage_;
};

}  // namespace evring::daemon
