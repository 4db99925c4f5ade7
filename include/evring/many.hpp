// Many events at once: batches, and fences in an event loop.
#pragma once

#include <evring/evring.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <evring/event.hpp>
#include <memory>
#include <span>
#include <vector>

namespace evring {
namespace detail {

// An array that is on the stack if it is short.
template <class T>
class Scratch {
 public:
  explicit Scratch(std::size_t size) : spilled_(size > kOnStack ? size : 0) {}

  // The C values of events or fences.
  template <class Owner>
  explicit Scratch(std::span<Owner> owners) : Scratch(owners.size()) {
    T* next = data();
    for (const Owner& owner : owners) {
      *next++ = owner.native();
    }
  }

  T* data() noexcept { return spilled_.empty() ? on_stack_.data() : spilled_.data(); }

 private:
  static constexpr std::size_t kOnStack = 16;

  std::array<T, kOnStack> on_stack_;
  std::vector<T> spilled_;
};

}  // namespace detail

inline void wait_all(std::span<const Fence> fences, Duration timeout = kForever) {
  detail::check(evring_wait_all(detail::Scratch<evring_fence>(fences).data(), fences.size(),
                                timeout.ns(), nullptr));
}

// Returns the index of a record that has completed.
inline std::size_t wait_any(std::span<const Fence> fences, Duration timeout = kForever) {
  std::size_t index = 0;
  detail::check(evring_wait_any(detail::Scratch<evring_fence>(fences).data(), fences.size(),
                                timeout.ns(), &index));
  return index;
}

inline void wait_all(std::span<const Fence> fences, Stream stream, const WaitOptions& options) {
  const evring_wait_options wait = options.native();
  detail::check(evring_stream_wait_all(detail::Scratch<evring_fence>(fences).data(), fences.size(),
                                       stream.native(), &wait));
  for (const Fence& fence : fences) {
    fence.note_waited();
  }
}

inline void wait_all(std::span<const Fence> fences, Stream stream) { wait_all(fences, stream, {}); }

// If `sequences` is given, it has a place for each event, and gets the number of its record.
inline void record_all(std::span<Event> events, Stream stream,
                       std::span<std::uint64_t> sequences = {}) {
  if (!sequences.empty() && sequences.size() != events.size()) {
    detail::refuse("there must be as many sequences as events, or none");
  }
  detail::check(evring_stream_record_all(detail::Scratch<evring_event*>(events).data(),
                                         events.size(), stream.native(),
                                         sequences.empty() ? nullptr : sequences.data()));
}

using Completion = evring_completion;

// One descriptor for any number of fences, for epoll and event loops.
class Poller {
 public:
  Poller() {
    evring_poller* poller = nullptr;
    detail::check(evring_poller_create(&poller));
    poller_.reset(poller);
  }

  // Readable while take() has something to return.
  [[nodiscard]] int fd() const noexcept { return evring_poller_fd(poller_.get()); }

  void add(const Fence& fence, std::uint64_t tag) {
    detail::check(evring_poller_add(poller_.get(), fence.native(), tag));
  }

  void remove(std::uint64_t tag) { detail::check(evring_poller_remove(poller_.get(), tag)); }

  [[nodiscard]] std::vector<Completion> take(std::size_t at_most = 256) {
    std::vector<Completion> completions(at_most);
    std::size_t count = 0;
    detail::check(evring_poller_take(poller_.get(), completions.data(), at_most, &count));
    completions.resize(count);
    return completions;
  }

  [[nodiscard]] evring_poller* native() const noexcept { return poller_.get(); }

 private:
  std::unique_ptr<evring_poller, detail::Deleter<evring_poller_destroy>> poller_;
};

}  // namespace evring
