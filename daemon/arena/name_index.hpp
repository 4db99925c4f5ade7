#pragma once

#include <cstdint>
#include <vector>

namespace evring::daemon {

// Which of an arena's rings may have a name. The names themselves stay in the arena: this is a hash
// table chained through an array by ring, which takes 12 bytes a ring, a fifth of what a node-based
// table takes. No hash is 0.
class NameIndex {
 public:
  // A ring has one entry at most, which bounds the names that nobody looks up again.
  void insert(std::uint32_t ring, std::uint32_t hash);
  void erase(std::uint32_t ring) noexcept;

  // Those that were entered with this hash.
  [[nodiscard]] std::vector<std::uint32_t> candidates(std::uint32_t hash) const;
  [[nodiscard]] std::vector<std::uint32_t> rings() const;

 private:
  static constexpr std::uint32_t kEnd = ~std::uint32_t{0};

  struct Link {
    std::uint32_t hash = 0;  // 0 if the ring has no entry.
    std::uint32_t next = kEnd;
  };

  void chain(std::uint32_t ring) noexcept;
  void grow_to(std::size_t size);

  std::vector<Link> links_;
  std::vector<std::uint32_t> buckets_;  // As many as `links_`.
};

}  // namespace evring::daemon
