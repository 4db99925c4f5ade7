#include "gpu/context.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

namespace evring::gpu {
namespace {

constexpr std::size_t kCellBytes = 64;
constexpr std::size_t kSlabBytes = std::size_t{64} * 1024;

}  // namespace

Location Context::locate_stamp(const shm::RingRef& ring, std::uint64_t position) {
  return locate(ring, ring.arena().geometry().stamps) + shm::slot_of(position) * sizeof(shm::Stamp);
}

const Context::Window& Context::find_or_map(const shm::Table& table, std::uint32_t block,
                                            std::size_t start, const auto& map) {
  const std::pair key(&table, block);
  const std::scoped_lock lock(windows_mutex_);
  auto window = windows_.find(key);
  if (window == windows_.end()) {
    shm::Mapping mapping = map();
    const Location mapped{mapping.data(), register_memory(mapping.data(), mapping.size())};
    window = windows_.emplace(key, Window{&table, block, mapped + start, std::move(mapping)}).first;
  }
  return window->second;
}

const Context::Window& Context::window_on(const shm::Arena& arena, const shm::Table& table,
                                          std::uint32_t block) {
  return find_or_map(table, block, 0, [&] { return arena.map_again(table, block); });
}

// A client's gates fill one cache line, so one page covers them.
const Context::Window& Context::window_on_gates(const shm::Arena& arena, std::uint32_t client) {
  const shm::Table& clients = arena.geometry().clients;
  const std::uint64_t offset =
      clients.offset + std::uint64_t{client} * clients.stride + offsetof(shm::Client, gates);
  const auto page = static_cast<std::size_t>(getpagesize());
  return find_or_map(clients, client, offset % page,
                     [&] { return shm::Mapping(arena.fd(), offset - offset % page, page); });
}

Verdict Context::take_verdict() {
  const std::scoped_lock lock(verdicts_mutex_);
  if (verdicts_.host == nullptr) {
    verdicts_ = new_slab();
  }
  const std::uint64_t number = ++verdicts_taken_;
  return {verdicts_ + number * sizeof(shm::Word64) % kSlabBytes, number};
}

// Other threads wait meanwhile, since their stream waits would keep the context from being idle.
void Context::prepare_if_idle_once() {
  const std::scoped_lock lock(prepare_mutex_);
  if (!has_tried_to_prepare_.load()) {
    prepare_if_idle();
    has_tried_to_prepare_.store(true);
  }
}

Location Context::take_cell() {
  std::unique_lock lock(cells_mutex_);
  if (free_cells_.empty()) {
    lock.unlock();  // Whoever destroys a graph returns cells, and must not wait for a driver.
    const Location slab = new_slab();
    lock.lock();
    cells_ += kSlabBytes / kCellBytes;
    free_cells_.reserve(cells_);  // So that returning one cannot fail.
    for (std::size_t offset = 0; offset < kSlabBytes; offset += kCellBytes) {
      free_cells_.push_back(slab + offset);
    }
  }
  const Location cell = free_cells_.back();
  free_cells_.pop_back();
  std::memset(cell.host, 0, kCellBytes);
  return cell;
}

void Context::return_cell(Location cell) noexcept {
  const std::scoped_lock lock(cells_mutex_);
  free_cells_.push_back(cell);
}

Location Context::new_slab() {
  // Not MAP_PRIVATE: after a fork, copy-on-write would move this process to new pages, while the
  // GPU went on using the old ones.
  void* memory =
      mmap(nullptr, kSlabBytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) {
    base::fail_system(errno, "map memory for the GPU");
  }
  try {
    return {static_cast<std::byte*>(memory), register_memory(memory, kSlabBytes)};
  } catch (const base::Error&) {
    munmap(memory, kSlabBytes);
    throw;
  }
}

}  // namespace evring::gpu
