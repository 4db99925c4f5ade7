#pragma once

#include <evring/evring.h>

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <vector>

#include "client/event/event.hpp"
#include "client/runtime/stream_runtime.hpp"

namespace evring::client {

class Pool;

// An event that is out of its pool.
struct Pooled {
  Pool* pool;
  Event::Owned event;
  const gpu::Device* device;  // Null for the host.
  std::uint32_t generation = base::Generation::current();
  std::atomic<std::uint64_t> order = 0;
};

// Hands out events for one record each. A handle never names a second event, so an event that comes
// back is not used again. It stays open on a free list, which keeps its ring from the domain's
// other users, until it is closed to make room for the next one.
class Pool {
 public:
  struct Options {
    std::uint32_t flags = 0;
    evring_wait_policy wait_policy = EVRING_WAIT_DEFAULT;
    bool reuse = true;
  };

  constexpr explicit Pool(Options options) noexcept : options_(options) {}
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;

  // The pool is deleted once it has been closed and all its events have come back.
  void close() noexcept;

  std::unique_ptr<Pooled> acquire(Sessions& sessions, StreamRuntime& runtime, evring_stream stream);
  void record(StreamRuntime& runtime, Pooled& pooled, evring_stream stream);
  static void give_back(std::unique_ptr<Pooled> pooled) noexcept;

  // With no device, on all.
  std::size_t count_free(std::optional<const gpu::Device*> device);

 private:
  // A forked child cannot trust its parent's locks, so it starts with a State of its own.
  struct State {
    const State* parent;  // Keeps it reachable for leak checkers.
    const std::uint32_t generation = base::Generation::current();
    std::mutex mutex{};
    std::map<const gpu::Device*, std::vector<Event::Owned>> free{};
    bool is_closed = false;
    std::map<void*, std::mutex> streams{};
  };

  State& state();
  void release() noexcept;

  const Options options_;
  std::atomic<State*> state_ = nullptr;
  std::atomic<std::uint64_t> records_ = 0;
  std::atomic<std::size_t> references_ = 1;
};

}  // namespace evring::client
