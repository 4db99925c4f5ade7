#pragma once

#include <evring/evring.h>

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <vector>

#include "client/event/event.hpp"

namespace evring::client {

class Pool;

// An event that is out of its pool.
struct Pooled {
  Pool* pool;
  Event::Owned event;
  const gpu::Device* device;  // Null for the host.
  std::uint32_t generation = Process::generation();
  std::atomic<std::uint64_t> order = 0;
};

// A free event keeps its ring from the domain's other users. Reusing it gives that ring up and
// creates an event on the one that has rested longest, since a handle never names a second event.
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

  std::unique_ptr<Pooled> acquire(evring_stream stream);
  void record(Pooled& pooled, evring_stream stream);
  static void give_back(std::unique_ptr<Pooled> pooled) noexcept;

  // With no device, on all.
  std::size_t count_free(std::optional<const gpu::Device*> device);

 private:
  // A forked child cannot trust its parent's locks, so it starts with a State of its own.
  struct State {
    const State* parent;  // Keeps it reachable for leak checkers.
    const std::uint32_t generation = Process::generation();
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
