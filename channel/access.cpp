#include "channel/access.hpp"

namespace evring::channel {
namespace {

using shm::AccessState;
using shm::Hold;

// The slot is tainted first, so that whoever sees the access ended also sees that.
void end_with_taint(shm::Access& access, shm::Slot& slot, std::uint64_t state) noexcept {
  slot.is_tainted.store(1);
  access.state.compare_exchange_strong(state, 0);
}

}  // namespace

Progress progress_of(shm::Access& access) {
  for (;;) {
    std::uint64_t state = access.state.load();
    if (AccessState{state}.kind() != Hold::kFenced) {
      return {state == 0 ? Progress::kOver : Progress::kUnderWay, state};
    }
    const evring_handle handle = load(access.fence);
    if (access.state.load() != state) {
      continue;
    }
    evring_fence imported{};
    if (const evring_status opened = evring_fence_import(&handle, sizeof handle, &imported);
        opened != EVRING_OK) {
      check(opened == EVRING_UNAVAILABLE || opened == EVRING_QUOTA_EXCEEDED ? opened : EVRING_OK);
      return {Progress::kFailed, state};
    }
    const Event event(imported.event);
    if (const evring_status outcome = evring_fence_peek(imported); outcome != EVRING_OK) {
      return {outcome == EVRING_NOT_READY ? Progress::kUnderWay : Progress::kFailed, state,
              Fence(imported)};
    }
    access.state.compare_exchange_strong(state, 0);
    return {Progress::kOver, 0};
  }
}

// Each access has an event of its own, so that one that fails takes no other with it.
void end_access(shm::Access& access, shm::Slot& slot, evring_stream stream) try {
  if (stream.kind == EVRING_BACKEND_HOST) {
    access.state.store(0);
    return;
  }
  Event event;
  const evring_handle handle = event.record(Stream(stream)).ipc_handle().native;
  store(access.fence, handle);
  access.state.store(AccessState::of(Hold::kFenced, access.fence.back().load()).word);
} catch (const std::exception&) {
  end_with_taint(access, slot, access.state.load());
  throw;
}

bool settle(shm::Access& access, shm::Slot& slot, Awaited& awaited) {
  if (access.state.load() == 0) {
    return true;
  }
  Progress progress = progress_of(access);
  if (progress.kind == Progress::kFailed) {
    end_with_taint(access, slot, progress.state);
  } else if (progress.fence) {
    awaited.push_back(std::move(*progress.fence));
  }
  return progress.kind != Progress::kUnderWay;
}

void revoke(shm::Access& access, shm::Slot& slot, std::uint64_t ticket,
            bool may_still_run) noexcept {
  std::uint64_t state = access.state.load();
  const bool is_by_host = state == AccessState::of(Hold::kByHost, ticket).word;
  if (state == AccessState::of(Hold::kByGpu, ticket).word || (is_by_host && may_still_run)) {
    end_with_taint(access, slot, state);
  } else if (is_by_host) {
    access.state.compare_exchange_strong(state, 0);
  }
}

}  // namespace evring::channel
