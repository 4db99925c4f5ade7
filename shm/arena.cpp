#include "shm/arena.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/clock.hpp"
#include "base/text.hpp"
#include "shm/sealed_file.hpp"

namespace evring::shm {
namespace {

using base::checked;
using base::Code;
using base::fail;

// The largest page size in use. A block of rings or stamps is a multiple, and can be mapped alone.
constexpr std::uint64_t kPageBytes = std::uint64_t{64} * 1024;
constexpr std::uint32_t kMaxStride = 16 * 1024;

constexpr std::uint64_t end_of(const Table& table) noexcept {
  return table.offset + std::uint64_t{table.stride} * table.count;
}

constexpr std::uint64_t end_of(const Geometry& geometry) noexcept {
  if (geometry.inboxes.count != 0) {
    return end_of(geometry.inboxes);
  }
  return end_of(geometry.losses.count != 0 ? geometry.losses : geometry.stamps);
}

Geometry plan(Capacity capacity) {
  Geometry geometry{};
  geometry.magic = kMagic;
  geometry.layout_version = kLayoutVersion;
  geometry.client_set_bytes = static_cast<std::uint32_t>(round_up(capacity.clients, 512) / 8);
  checked(getrandom(geometry.id.data(), sizeof geometry.id, 0), "draw an arena id");
  std::string_view(EVRING_VERSION_TEXT).copy(geometry.creator_version.data(), 15);
  geometry.created_at = base::to_ns(base::Clock::now());

  std::uint64_t end = sizeof(Header);
  const auto place = [&end](std::uint64_t stride, std::uint64_t count, std::uint64_t alignment) {
    const Table table{round_up(end, alignment), static_cast<std::uint32_t>(stride),
                      static_cast<std::uint32_t>(count)};
    end = end_of(table);
    return table;
  };
  // Each client can have a block of ledgers and three of waiters, and each event two recorders and
  // a waiter.
  const std::uint64_t rings = round_up(capacity.events, kBlockSize);
  const std::uint64_t spare = std::uint64_t{capacity.clients} * kBlockSize;
  const std::array counts = {rings, 2 * rings + spare, rings + 3 * spare};
  const std::array strides = {round_up(sizeof(Ring) + std::uint64_t{2} * geometry.client_set_bytes,
                                       kPageBytes / kBlockSize),
                              std::uint64_t{sizeof(Ledger)}, std::uint64_t{sizeof(Waiter)}};

  geometry.clients = place(sizeof(Client), capacity.clients, 64);
  for (std::size_t i = 0; i < kResources.size(); ++i) {
    geometry.blocks[i] = place(sizeof(Block), counts[i] / kBlockSize, 64);
  }
  for (std::size_t i = 0; i < kResources.size(); ++i) {
    geometry.entries[i] = place(strides[i], counts[i], kPageBytes);
  }
  geometry.journal = place(sizeof(LogEntry), spare, kPageBytes);
  geometry.notes = place(sizeof(Notes), rings, kPageBytes);
  geometry.stamps = place(sizeof(Stamps), rings, kPageBytes);
  geometry.losses = place(sizeof(LogEntry), capacity.losses, kPageBytes);
  geometry.inboxes = place(sizeof(Inbox), capacity.clients + 1, kPageBytes);
  geometry.optional_features = kLeavesHints;
  return geometry;
}

void require(bool holds, std::string_view fault) {
  if (!holds) {
    fail(Code::kInvalidArgument, "the descriptor is not a usable arena: ", fault);
  }
}

// Tables must follow each other closely, which bounds the mapping by what the tables hold.
void check_tables(const Geometry& geometry, std::uint64_t file_bytes) {
  std::uint64_t end = sizeof(Header);
  const auto check = [&](const Table& table, std::uint64_t entry_bytes, std::uint64_t alignment) {
    require(table.offset >= end && table.offset - end <= kPageBytes &&
                table.offset % alignment == 0 && table.stride >= entry_bytes &&
                table.stride <= kMaxStride && table.stride % alignment == 0,
            "a table is misplaced");
    end = end_of(table);
  };
  const Table& rings = geometry.entries[0];
  require(geometry.clients.count <= kMaxCapacity.clients && rings.count <= kMaxCapacity.events &&
              geometry.client_set_bytes % 8 == 0 &&
              std::uint64_t{geometry.client_set_bytes} * 8 >= geometry.clients.count &&
              geometry.notes.count == rings.count && geometry.stamps.count == rings.count,
          "its counts disagree");
  check(geometry.clients, sizeof(Client), alignof(Client));
  for (std::size_t i = 0; i < kResources.size(); ++i) {
    check(geometry.blocks[i], sizeof(Block), alignof(Block));
    require(std::uint64_t{geometry.blocks[i].count} * kBlockSize == geometry.entries[i].count &&
                geometry.entries[i].count <= 4 * kMaxCapacity.events,
            "its counts disagree");
  }
  check(rings, sizeof(Ring) + std::uint64_t{2} * geometry.client_set_bytes,
        kPageBytes / kBlockSize);
  check(geometry.entries[1], sizeof(Ledger), alignof(Ledger));
  check(geometry.entries[2], sizeof(Waiter), alignof(Waiter));
  check(geometry.journal, sizeof(LogEntry), alignof(LogEntry));
  require(geometry.journal.count != 0 &&
              end - geometry.journal.offset <= sizeof(LogEntry) * kBlockSize * kMaxCapacity.clients,
          "its counts disagree");
  check(geometry.notes, sizeof(Notes), alignof(Notes));
  check(geometry.stamps, sizeof(Stamps), kPageBytes / kBlockSize);
  require(rings.offset % kPageBytes == 0 && geometry.stamps.offset % kPageBytes == 0,
          "a table is misplaced");
  if (geometry.losses.count != 0) {
    check(geometry.losses, sizeof(LogEntry), alignof(LogEntry));
    require(end - geometry.losses.offset <= sizeof(LogEntry) * kMaxCapacity.losses,
            "its counts disagree");
  }
  if (geometry.inboxes.count != 0) {
    check(geometry.inboxes, sizeof(Inbox), alignof(Inbox));
    require(geometry.inboxes.count == geometry.clients.count + 1, "its counts disagree");
  }
  require(end <= file_bytes, "it is shorter than its tables");
}

Geometry read_geometry(int fd) {
  const char* flaw = flaw_of_sealed_file(fd, 0);
  require(flaw == nullptr, flaw != nullptr ? flaw : "");
  struct stat file{};
  checked(fstat(fd, &file), "examine the arena");

  Geometry geometry{};
  require(pread(fd, &geometry, sizeof geometry, 0) == sizeof geometry && geometry.magic == kMagic,
          "its header is missing or has been overwritten");
  require_compatible(geometry, "evring " EVRING_VERSION_TEXT, kLayoutVersion, kKnownFeatures);
  check_tables(geometry, file.st_size);
  return geometry;
}

void reserve_entries(int fd, const Table& table, std::uint64_t first, std::uint64_t count) {
  reserve(fd, table.offset + first * table.stride, count * table.stride);
}

void punch(int fd, std::uint64_t offset, std::uint64_t bytes) noexcept {
  fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset),
            static_cast<off_t>(bytes));
}

}  // namespace

base::UniqueFd Arena::create_file(std::int64_t bytes) {
  return create_sealed_file("evring-arena", bytes);
}

Arena Arena::create(Capacity capacity) {
  const Geometry geometry = plan(capacity);
  base::UniqueFd fd = create_file(static_cast<std::int64_t>(end_of(geometry)));
  reserve(fd.get(), 0, end_of(geometry.blocks.back()));
  reserve_entries(fd.get(), geometry.inboxes, 0, geometry.inboxes.count);
  checked(pwrite(fd.get(), &geometry, sizeof geometry, 0), "write the arena's header");
  Arena arena(std::move(fd));
  arena.header().all_leave_hints.store(1);
  return arena;
}

Arena::Arena(base::UniqueFd fd)
    : fd_(std::move(fd)),
      geometry_(read_geometry(fd_.get())),
      mapping_(fd_.get(), 0, end_of(geometry_)) {}

void Arena::reserve_block(Resource resource, std::uint32_t block) const {
  reserve_entries(fd(), table(resource), std::uint64_t{block} * kBlockSize, kBlockSize);
}

bool Arena::request_huge_page(std::uint32_t block) const noexcept {
  const Table& rings = table(Resource::kRings);
  const std::uint64_t bytes = std::uint64_t{rings.stride} * kBlockSize;
  const std::uint64_t start = rings.offset + block * bytes;
  const std::uint64_t huge = round_up(start, kHugePageBytes);
  return huge >= start + bytes || huge + kHugePageBytes > end_of(rings) || mapping_.make_huge(huge);
}

void Arena::reserve_notes(std::uint32_t ring) const {
  reserve_entries(fd(), geometry_.notes, ring, 1);
}

void Arena::reserve_stamps(std::uint32_t block) const {
  reserve_entries(fd(), geometry_.stamps, std::uint64_t{block} * kBlockSize, kBlockSize);
}

void Arena::reserve_journal() const {
  reserve_entries(fd(), geometry_.journal, 0, geometry_.journal.count);
}

void Arena::reserve_losses(std::uint32_t first, std::uint32_t count) const {
  reserve_entries(fd(), geometry_.losses, first, count);
}

bool Arena::has_intact_header() const noexcept {
  std::uint64_t magic = 0;
  return pread(fd(), &magic, sizeof magic, 0) == sizeof magic && magic == kMagic;
}

void Arena::discard() const noexcept { punch(fd(), 0, mapped_bytes()); }

void Arena::discard_journal() const noexcept {
  punch(fd(), geometry_.journal.offset, end_of(geometry_.journal) - geometry_.journal.offset);
}

std::uint64_t Arena::fixed_bytes() const noexcept {
  return table(Resource::kRings).offset +
         std::uint64_t{geometry_.inboxes.stride} * geometry_.inboxes.count;
}

std::uint64_t Arena::block_bytes(Resource resource) const noexcept {
  const std::uint64_t side =
      resource == Resource::kRings ? geometry_.notes.stride + geometry_.stamps.stride : 0;
  return (table(resource).stride + side) * kBlockSize;
}

Mapping Arena::map_again(const Table& table, std::uint32_t block) const {
  const std::uint64_t bytes = std::uint64_t{table.stride} * kBlockSize;
  return {fd(), table.offset + block * bytes, bytes};
}

std::string to_text(const ArenaId& id) { return base::to_hex(std::as_bytes(std::span(id))); }

void require_compatible(const Geometry& geometry, const std::string& reader,
                        std::uint32_t layout_version, std::uint64_t features) {
  if (geometry.layout_version == layout_version && (geometry.required_features & ~features) == 0) {
    return;
  }
  const auto& version = geometry.creator_version;
  const std::string_view creator(version.begin(), std::ranges::find(version, '\0'));
  fail(Code::kUnsupported, reader, " (layout ", layout_version, ", features ", features,
       ") cannot use an arena made by evringd ", base::make_plain(creator, version.size()),
       " (layout ", geometry.layout_version, ", required features ", geometry.required_features,
       "); upgrade the older of the two");
}

}  // namespace evring::shm
