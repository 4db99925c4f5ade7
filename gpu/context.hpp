// A GPU context as evring sees it: the shared memory that its streams can reach, and the operations
// that can be enqueued on them.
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
  std::int32_t ordinal;  // As this process numbers it.
  shm::DeviceId id;      // The same in every process.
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

// The word of a ring to which the record at `position` is written when it completes.
inline Location signal_at(Location ring, std::uint64_t position) noexcept {
  return ring + (offsetof(shm::Ring, signals) + shm::slot_of(position) * sizeof(shm::Word64));
}

// What a stream does to a 64-bit word. A wait holds the stream until the word is at least `value`.
// A write comes after all earlier work of the stream, and after that work's writes have become
// visible.
struct Operation {
  enum Kind : std::uint8_t { kWait, kWrite };
  Kind kind;
  Location word;
  std::uint64_t value;
};

// Tells a stream whether its wait has failed, for the caller's status word. The host notes a
// failure here before it releases the stream, which then copies the answer to the status word.
//
// Verdicts take turns on a fixed set of words. Each has a higher number than all before it, and a
// failure raises the word to that number, so a word never has to be reset or given back.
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

  // Identifies the capture: the same for all of its streams, and never repeated.
  virtual std::uint64_t capture_id(void* stream) = 0;
  // Adds `call` to the graph. The graph and its instances own it from now on.
  virtual void capture_call(void* stream, std::shared_ptr<Replayed> call) = 0;
  // Adds a copy of one 32-bit word to the graph.
  virtual void capture_copy(void* stream, Location from, std::uint32_t* device_word) = 0;
};

// What streams belong to and memory is registered with: a CUDA context, or a HIP device. This
// object is never destroyed, even if the application destroys the driver's context.
class Context {
 public:
  explicit Context(const Device& device) noexcept : device_(device) {}
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  virtual ~Context() = default;

  [[nodiscard]] const Device& device() const noexcept { return device_; }

  // Where this context's streams find a ring, or the timestamp of one of its records. The first use
  // of a block of rings registers it with the driver.
  Location locate_ring(const shm::RingRef& ring) {
    return locate(ring, ring.arena().table(shm::Resource::kRings));
  }
  Location locate_stamp(const shm::RingRef& ring, std::uint64_t position);

  // The first of the client's gates: the words that a stream also waits on behind each record, so
  // that it can be held back if the record has failed.
  Location locate_gates(const shm::Arena& arena, std::uint32_t client) {
    const Window* window = recent_gates_.load(std::memory_order_acquire);
    if (window == nullptr || window->table != &arena.geometry().clients) [[unlikely]] {
      window = &window_on_gates(arena, client);
      recent_gates_.store(window, std::memory_order_release);
    }
    return window->start;
  }

  Verdict take_verdict();

  // A cell is a zeroed cache line of registered memory that no other process uses.
  Location take_cell();
  void return_cell(Location cell) noexcept;

  // Enqueues them in order, and in as few calls to the driver as it allows.
  virtual void enqueue(void* stream, std::span<const Operation> operations) = 0;

  // Pins host memory for all of the process's contexts, which makes copies with it asynchronous.
  virtual void pin(void* memory, std::size_t size) = 0;
  // It blocks for as long as any stream waits.
  virtual void unpin(void* memory) noexcept = 0;
  // Between any two kinds of memory. With `blocks`, it returns only when the stream has done it.
  virtual void copy(void* stream, void* to, const void* from, std::size_t size, bool blocks) = 0;

  // Loads the kernels that enqueue_stamp() and enqueue_verdict() need. Otherwise their first call
  // does so, and loading blocks until the context is idle.
  virtual void prepare() = 0;
  // Has the stream write the time to a shm::Stamp.
  virtual void enqueue_stamp(void* stream, Location stamp, std::uint64_t position) = 0;
  // Has the stream write 1 to the status word if the verdict is a failure, and 0 if not.
  virtual void enqueue_verdict(void* stream, Verdict verdict, std::uint32_t* device_word) = 0;
  // Has the stream write a value that is already known to the status word.
  virtual void enqueue_store(void* stream, std::uint32_t* device_word, std::uint32_t value) = 0;

  // Call before each stream wait. It loads the kernel that fail() needs, which cannot be done once
  // a stream is stuck in a wait. Only the first call does anything, and it blocks briefly at most.
  void prepare_to_fail() {
    if (!has_tried_to_prepare_.load(std::memory_order_acquire)) [[unlikely]] {
      prepare_if_idle_once();
    }
  }
  // Ends all of the context's work with an error that the driver then reports from every call.
  // False if the back end cannot do that. If the GPU never runs the failing kernel, this never
  // returns.
  virtual bool fail() noexcept { return false; }

  // Null if the back end cannot capture.
  virtual Graphs* graphs() noexcept { return nullptr; }

  // If the context has faulted or been destroyed, so that its streams will never run again, says
  // which. The library polls this.
  virtual std::optional<std::string> find_fault() = 0;

 protected:
  // As prepare(), but gives up if the context does not become idle soon.
  virtual void prepare_if_idle() {}

  // Lets the context's streams reach the host memory, and returns their address for it.
  virtual std::uint64_t register_memory(void* memory, std::size_t size) = 0;

 private:
  // A part of an arena, mapped and registered for this context alone. If contexts shared one
  // registration, it would end with the context that made it. A window is never unregistered, since
  // that blocks for as long as any stream waits.
  struct Window {
    const shm::Table* table;
    std::uint32_t block;  // For a window on gates, the client.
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
  // Registered memory, to be divided into cells or into the words of verdicts.
  Location new_slab();
  void prepare_if_idle_once();

  const Device& device_;
  // These two spare the usual lookup the lock of windows_.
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
