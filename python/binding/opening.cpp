#include "python/binding/opening.hpp"

#include <cstring>

#include "python/binding/errors.hpp"
#include "python/binding/fence.hpp"

namespace evring::python {
namespace {

// Where a handle names its arena: see shm/handle.cpp.
constexpr std::size_t kArenaOffset = 8;
constexpr std::size_t kArenaSize = 16;

}  // namespace

std::shared_ptr<const Unopened> Unopened::from_last_error(const evring_handle& handle) {
  const evring_error* last = evring_last_error();
  return std::make_shared<const Unopened>(Unopened{handle, last->status, last->message});
}

void Unopened::raise() const { raise_error(status, message); }

void Opening::after_fork() noexcept {
  last_opened_.reset();
  is_forked_ = true;
}

bool Opening::is_of_known_arena(const evring_handle& handle) noexcept {
  return last_opened_ && std::memcmp(handle.bytes + kArenaOffset,
                                     last_opened_->bytes + kArenaOffset, kArenaSize) == 0;
}

void Opening::reopen(evring_event* event) {
  const Fence held(event, 0);
  bool completed = false;
  check(without_gil([&] { return evring_fence_query(held.native, &completed); }));
}

}  // namespace evring::python
