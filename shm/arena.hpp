// Creating an arena, mapping one that another process made, and finding its entries.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "base/fd.hpp"
#include "shm/client_set.hpp"
#include "shm/layout.hpp"
#include "shm/mapping.hpp"

namespace evring::shm {

// The log of losses gets its pages this many entries at a time.
inline constexpr std::uint32_t kLossBlockSize = 1024;

struct Capacity {
  std::uint32_t events;
  std::uint32_t clients;
  // The docs promise the last 65,536 losses. The rest makes up for tickets that a daemon drew but
  // died before using.
  std::uint32_t losses = 65'536 + kLossBlockSize;
};

inline constexpr Capacity kMaxCapacity{.events = 1U << 26, .clients = 1U << 15, .losses = 1U << 18};

// A mapped arena. Indices must be below the counts in geometry(), a private, checked copy.
class Arena {
 public:
  static Arena create(Capacity capacity);
  // A sealed memfd of zeros.
  static base::UniqueFd create_file(std::int64_t bytes);

  // Throws kUnsupported if the arena is of another layout, and kInvalidArgument if `fd` is no
  // arena or could make an access to it fault.
  explicit Arena(base::UniqueFd fd);

  [[nodiscard]] int fd() const noexcept { return fd_.get(); }
  [[nodiscard]] const Geometry& geometry() const noexcept { return geometry_; }
  [[nodiscard]] const ArenaId& id() const noexcept { return geometry_.id; }
  [[nodiscard]] std::size_t mapped_bytes() const noexcept { return mapping_.size(); }

  [[nodiscard]] const Table& table(Resource resource) const noexcept {
    return geometry_.entries[static_cast<std::size_t>(resource)];
  }
  [[nodiscard]] std::uint32_t block_count(Resource resource) const noexcept {
    return table(resource).count / kBlockSize;
  }

  [[nodiscard]] bool do_all_leave_hints() const noexcept {
    return geometry_.inboxes.count != 0 && header().all_leave_hints.load() != 0;
  }
  // The bit of Client::regions that covers a block of rings.
  [[nodiscard]] std::uint64_t region_of(std::uint32_t block) const noexcept {
    return std::uint64_t{1} << std::uint64_t{block} * 64 / block_count(Resource::kRings);
  }
  // Calls `visit(block)` for each block below `end` in these regions. Without hints, for all.
  void for_each_block_in(std::uint64_t regions, std::uint32_t end, const auto& visit) const {
    const std::uint64_t count = block_count(Resource::kRings);
    for (regions = do_all_leave_hints() ? regions : UINT64_MAX; regions != 0;
         regions &= regions - 1) {
      const std::uint64_t region = std::countr_zero(regions);
      const std::uint64_t last = std::min<std::uint64_t>(end, ((region + 1) * count + 63) / 64);
      for (std::uint64_t block = (region * count + 63) / 64; block < last; ++block) {
        visit(static_cast<std::uint32_t>(block));
      }
    }
  }

  [[nodiscard]] Header& header() const noexcept {
    return *reinterpret_cast<Header*>(mapping_.data());
  }
  [[nodiscard]] Word32& blocks_used(Resource resource) const noexcept {
    return header().blocks_used[static_cast<std::size_t>(resource)];
  }
  [[nodiscard]] Client& client(std::uint32_t index) const noexcept {
    return at<Client>(geometry_.clients, index);
  }
  [[nodiscard]] Block& block(Resource resource, std::uint32_t index) const noexcept {
    return at<Block>(geometry_.blocks[static_cast<std::size_t>(resource)], index);
  }
  [[nodiscard]] Ring& ring(std::uint32_t index) const noexcept {
    return at<Ring>(table(Resource::kRings), index);
  }
  [[nodiscard]] Ledger& ledger(std::uint32_t index) const noexcept {
    return at<Ledger>(table(Resource::kLedgers), index);
  }
  [[nodiscard]] Waiter& waiter(std::uint32_t index) const noexcept {
    return at<Waiter>(table(Resource::kWaiters), index);
  }
  [[nodiscard]] LogEntry& journal_entry(std::uint64_t ticket) const noexcept {
    return at<LogEntry>(geometry_.journal,
                        static_cast<std::uint32_t>(ticket % geometry_.journal.count));
  }
  // Only if the arena has that log.
  [[nodiscard]] LogEntry& loss_entry(std::uint64_t ticket) const noexcept {
    return at<LogEntry>(geometry_.losses,
                        static_cast<std::uint32_t>(ticket % geometry_.losses.count));
  }
  // These two are null if the arena has none.
  [[nodiscard]] Inbox* inbox(std::uint32_t client) const noexcept {
    return client < geometry_.inboxes.count ? &at<Inbox>(geometry_.inboxes, client) : nullptr;
  }
  [[nodiscard]] Inbox* daemon_inbox() const noexcept { return inbox(geometry_.clients.count); }
  [[nodiscard]] Notes& notes(std::uint32_t ring) const noexcept {
    return at<Notes>(geometry_.notes, ring);
  }

  [[nodiscard]] Stamps& stamps(std::uint32_t ring) const noexcept {
    return at<Stamps>(geometry_.stamps, ring);
  }

  // The sets end where the ring's stride ends.
  [[nodiscard]] ClientSet holders(Ring& ring) const noexcept { return client_set(ring, 2); }
  [[nodiscard]] ClientSet producers(Ring& ring) const noexcept { return client_set(ring, 1); }

  // These give pages to what has none yet, so that running out is an error and not a SIGBUS.
  void reserve_block(Resource resource, std::uint32_t block) const;
  void reserve_notes(std::uint32_t ring) const;
  void reserve_stamps(std::uint32_t block) const;
  void reserve_journal() const;
  void reserve_losses(std::uint32_t first, std::uint32_t count) const;

  // Asks the kernel for a huge page, if one would start within this reserved block of rings.
  // Returns false only if the kernel refuses.
  [[nodiscard]] bool request_huge_page(std::uint32_t block) const noexcept;

  [[nodiscard]] bool has_intact_header() const noexcept;

  // These give pages back, which leaves zeros.
  void discard() const noexcept;
  void discard_journal() const noexcept;

  // For the daemon's memory limit: the most that the header and the tables of clients, inboxes and
  // blocks can take, and the most that one block can, with the notes and stamps of its rings.
  [[nodiscard]] std::uint64_t fixed_bytes() const noexcept;
  [[nodiscard]] std::uint64_t block_bytes(Resource resource) const noexcept;

  // A block of rings or of stamps at a new address, for a GPU context to register as its own.
  [[nodiscard]] Mapping map_again(const Table& table, std::uint32_t block) const;

 private:
  template <class Entry>
  [[nodiscard]] Entry& at(const Table& table, std::uint32_t index) const noexcept {
    return *reinterpret_cast<Entry*>(mapping_.data() + table.offset +
                                     std::uint64_t{index} * table.stride);
  }

  [[nodiscard]] ClientSet client_set(Ring& ring, std::size_t from_end) const noexcept {
    std::byte* end = reinterpret_cast<std::byte*>(&ring) + table(Resource::kRings).stride;
    return ClientSet({reinterpret_cast<Word64*>(end - from_end * geometry_.client_set_bytes),
                      geometry_.client_set_bytes / sizeof(Word64)});
  }

  base::UniqueFd fd_;
  Geometry geometry_;
  Mapping mapping_;
};

std::string to_text(const ArenaId& id);

// Throws kUnsupported, naming both sides, unless a reader of `layout_version` that knows
// `features` can use the arena. `reader` is "libevring 1.2.3" or the like.
void require_compatible(const Geometry& geometry, const std::string& reader,
                        std::uint32_t layout_version, std::uint64_t features);

// One ring of an arena.
class RingRef {
 public:
  RingRef() noexcept = default;
  RingRef(const Arena& arena, std::uint32_t index) noexcept
      : ring_(&arena.ring(index)), arena_(&arena), index_(index) {}

  Ring& operator*() const noexcept { return *ring_; }
  Ring* operator->() const noexcept { return ring_; }

  [[nodiscard]] const Arena& arena() const noexcept { return *arena_; }
  [[nodiscard]] std::uint32_t index() const noexcept { return index_; }
  [[nodiscard]] ClientSet holders() const noexcept { return arena_->holders(*ring_); }
  [[nodiscard]] ClientSet producers() const noexcept { return arena_->producers(*ring_); }

 private:
  Ring* ring_ = nullptr;
  const Arena* arena_ = nullptr;
  std::uint32_t index_ = 0;
};

}  // namespace evring::shm
