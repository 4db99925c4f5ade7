// Maps an arena, or a part of one, into this process.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

namespace boost::interprocess {
class mapped_region;  // NOLINT(readability-identifier-naming)
}

namespace evring::shm {

inline constexpr std::uint64_t kHugePageBytes = std::uint64_t{2} << 20;

constexpr std::uint64_t round_up(std::uint64_t value, std::uint64_t unit) noexcept {
  return (value + unit - 1) / unit * unit;
}

// A shared, writable mapping of part of a file. One that could hold a huge page starts on one.
class Mapping {
 public:
  Mapping(int fd, std::uint64_t offset, std::size_t size);
  Mapping(Mapping&&) noexcept;
  Mapping& operator=(Mapping&&) noexcept;
  ~Mapping();

  [[nodiscard]] std::byte* data() const noexcept { return bytes_.data(); }
  [[nodiscard]] std::size_t size() const noexcept { return bytes_.size(); }

  // Asks for one huge page at `offset`, for all who map the file. Part of it must have pages.
  // The kernel may refuse, and before Linux 6.1 it always does.
  [[nodiscard]] bool make_huge(std::uint64_t offset) const noexcept;

 private:
  std::unique_ptr<boost::interprocess::mapped_region> region_;
  std::span<std::byte> bytes_;
};

}  // namespace evring::shm
