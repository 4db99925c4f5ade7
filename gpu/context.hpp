#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "shm/arena.hpp"
#include "shm/notes.hpp"
#include "shm/ring.hpp"

namespace evring::gpu {

struct Device {
  std::int32_t ordinal;
  shm::DeviceId id;
};

// Registered host memory, as the host and as one context's streams address it.
struct Location {
  std::byte* host;
  std::uint64_t device;

  Location operator+(std::size_t bytes) const noexcept { return {host + bytes, device + bytes}; }

  template <class T>
  [[nodiscard]] T& as() const noexcept {
    return *reinterpret_cast<T*>(host);
  }
};

inline Location signal_at(Location ring, std::uint64_t position) noexcept {
  return ring + (offsetof(shm::Ring, signals) + shm::slot_of(position) * sizeof(shm::Word64));
}

// On a 64-bit word. A wait is for at least `value`. A write comes after all earlier work of its
// stream, and after that work's writes have become visible.
struct Operation {
  enum Kind : std::uint8_t { kWait, kWrite };
  Kind kind;
  Location word;
  std::uint64_t value;
};

// Where the host notes that a wait has failed, before it lets the stream go on to read that into a
// status word. Words are shared in turn and only rise, so none has to be given back.
struct Verdict {
  Location word{};
  std::uint64_t number = 0;  // 0 for a wait with no status word.

  void note_failure() const noexcept {
    if (number != 0) {
      shm::raise_to(word.as<shm::Word64>(), number);
    }
  }
  [[nodiscard]] bool is_failure() const noexcept { return word.as<shm::Word64>().load() >= number; }
};

// Host code that a graph runs on each replay, on a thread of the driver. It must not block or
// call the driver.
class Replayed {
 public:
  virtual ~Replayed() = default;
  virtual void run() noexcept = 0;
};

// What a back end needs to support `external` events. The stream is being captured.
class Graphs {
 public:
  virtual ~Graphs() = default;

  // The same for all streams of one capture, and never repeated.
  virtual std::uint64_t capture_id(void* stream) = 0;
  // The graph and its instances own `call` from now on.
  virtual void capture_call(void* stream, std::shared_ptr<Replayed> call) = 0;
  virtual void capture_copy(void* stream, Location from, std::uint32_t* device_word) = 0;
};

// Where streams live and memory is registered. Never destroyed, even if the driver's context is.
class Context {
 public:
  explicit Context(const Device& device) noexcept : device_(device) {}
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  virtual ~Context() = default;

  [[nodiscard]] const Device& device() const noexcept { return device_; }

  // These register the ring's block on first use.
  Location locate_ring(const shm::RingRef& ring) {
    return locate(ring, ring.arena().table(shm::Resource::kRings));
  }
  Location locate_stamp(const shm::RingRef& ring, std::uint64_t position);

  // The first of the client's gates.
  Location locate_gates(const shm::Arena& arena, std::uint32_t client) {
    const Window* window = recent_gates_.load(std::memory_order_acquire);
    if (window == nullptr || window->table != &arena.geometry().clients) [[unlikely]] {
      window = &window_on_gates(arena, client);
      recent_gates_.store(window, std::memory_order_release);
    }
    return window->start;
  }

  Verdict take_verdict();

  // A zeroed cache line of this process's own.
  Location take_cell();
  void return_cell(Location cell) noexcept;

  // In order, and in as few calls to the driver as it allows.
  virtual void enqueue(void* stream, std::span<const Operation> operations) = 0;

  // Makes ready for the next two, which may block the first time.
  virtual void prepare() = 0;
  // Fills in the shm::Stamp.
  virtual void enqueue_stamp(void* stream, Location stamp, std::uint64_t position) = 0;
  // Writes 1 if the verdict is a failure, and 0 if not.
  virtual void enqueue_verdict(void* stream, Verdict verdict, std::uint32_t* device_word) = 0;

  virtual void enqueue_store(void* stream, std::uint32_t* device_word, std::uint32_t value) = 0;

  // Before each wait. Only the first call does anything, and it blocks briefly at most.
  void prepare_to_fail() {
    if (!has_tried_to_prepare_.load(std::memory_order_acquire)) [[unlikely]] {
      try_to_prepare_once();
    }
  }
  // Ends all of the context's work with a lasting error, which may never return. False if it
  // cannot.
  virtual bool fail() noexcept { return false; }

  // Null if the back end cannot capture.
  virtual Graphs* graphs() noexcept { return nullptr; }

  // What has happened to the context, if its streams will never run again. For the Housekeeper.
  virtual std::optional<std::string> find_fault() = 0;

 protected:
  virtual void try_to_prepare() {}

  // Returns the device's address for it.
  virtual std::uint64_t register_memory(void* memory, std::size_t size) = 0;

 private:
  // Each context has its own mapping of a block. One shared registration would end with the
  // context that made it. None is ever undone: that would block while any stream waits.
  struct Window {
    const shm::Table* table;
    std::uint32_t block;
    Location start;
    shm::Mapping mapping;
  };

  [[gnu::always_inline]] Location locate(const shm::RingRef& ring, const shm::Table& table) {
    const std::uint32_t block = ring.index() / shm::kBlockSize;
    std::atomic<const Window*>& recent = recent_windows_[block % recent_windows_.size()];
    const Window* window = recent.load(std::memory_order_acquire);
    if (window == nullptr || window->table != &table || window->block != block) [[unlikely]] {
      window = &window_on(ring.arena(), table, block);
      recent.store(window, std::memory_order_release);
    }
    return window->start + std::size_t{ring.index() % shm::kBlockSize} * table.stride;
  }

  const Window& window_on(const shm::Arena& arena, const shm::Table& table, std::uint32_t block);
  const Window& window_on_gates(const shm::Arena& arena, std::uint32_t client);
  const Window& find_or_map(const shm::Table& table, std::uint32_t block, std::size_t start,
                            const auto& map);
  Location new_slab();
  void try_to_prepare_once();

  const Device& device_;
  std::array<std::atomic<const Window*>, 1024> recent_windows_{};
  std::atomic<const Window*> recent_gates_ = nullptr;
  std::mutex windows_mutex_;
  std::map<std::pair<const shm::Table*, std::uint32_t>, Window> windows_;
  std::mutex cells_mutex_;
  std::vector<Location> free_cells_;
  std::size_t cells_ = 0;
  std::mutex verdicts_mutex_;
  Location verdicts_{};
  std::uint64_t verdicts_taken_ = 0;
  std::mutex prepare_mutex_;
  std::atomic<bool> has_tried_to_prepare_ = false;
};

}  // namespace evring::gpu
