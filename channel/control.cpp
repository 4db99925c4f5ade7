#include "channel/control.hpp"

#include <algorithm>
#include <bit>

namespace evring::channel {

using shm::SlotState;

Control::Control(OwnedBuffer buffer)
    : buffer_(std::move(buffer)),
      bell_(evring_control_anchor(buffer_.get())),
      bytes_(map(buffer_.get(), evring_host_stream())),
      shape_(header().shape) {
  if (!shape_.is_valid() || shape_.bytes() > info_of(buffer_.get()).bytes) {
    base::fail(base::Code::kUnsupported, title(),
               " has been overwritten, or has a format that evring " EVRING_VERSION_TEXT " lacks");
  }
}

std::string Control::title() const {
  const std::string name = info_of(buffer()).name;
  return name.empty() ? "the channel" : base::concat("channel \"", name, "\"");
}

std::uint32_t Control::slots_used() const noexcept {
  return static_cast<std::uint32_t>(
      std::min<std::uint64_t>(header().slots_used.load(), shape_.most_slots()));
}

std::uint32_t Control::members_used(shm::Side side) const noexcept {
  return static_cast<std::uint32_t>(
      std::min<std::uint64_t>(header().members_used[side].load(), shm::kMaxMembers));
}

bool Control::withdraw(std::uint32_t index, SlotState from) const noexcept {
  return change(index, from, SlotState::of(SlotState::kSpent, SlotState::kNobody, new_ticket()));
}

shm::Head Control::finish_publishing() const noexcept {
  const shm::Head head{header().head.load()};
  const std::uint32_t index = head.slot() % shape_.most_slots();
  if (const SlotState state = state_of(index);
      state.kind() == SlotState::kSealed && state.number() == head.sequence()) {
    change(index, state, state.as(SlotState::kFull));
  }
  return head;
}

evring_fence Control::next_ring() const {
  evring_fence fence{bell_, 0};
  check(evring_bell_next(bell_, &fence.sequence));
  if (bool has_rung = false; evring_fence_query_inline(fence, &has_rung) != EVRING_OK) {
    const Broken error = last_break();
    fail_broken(error.status(), title() + " is broken", error.reason(),
                {error.culprit().pid, error.culprit().command, error.culprit().label,
                 error.culprit().host});
  }
  return fence;
}

evring_buffer_info info_of(evring_buffer* buffer) {
  evring_buffer_info info{};
  info.size = sizeof info;
  check(evring_buffer_get_info(buffer, &info));
  return info;
}

std::byte* map(evring_buffer* buffer, evring_stream stream) {
  void* address = nullptr;
  check(evring_buffer_map(buffer, stream, &address));
  return static_cast<std::byte*>(address);
}

// Relaxed: a word that is stored later says that the handle is there.
void store(shm::StoredHandle& place, const evring_handle& handle) noexcept {
  const auto words = std::bit_cast<std::array<std::uint64_t, 8>>(handle);
  for (std::size_t i = 0; i < words.size(); ++i) {
    place[i].store(words[i], std::memory_order_relaxed);
  }
}

evring_handle load(const shm::StoredHandle& place) noexcept {
  std::array<std::uint64_t, 8> words{};
  std::ranges::copy(place, words.begin());
  return std::bit_cast<evring_handle>(words);
}

Broken last_break() { return Broken(*evring_last_error()); }

void fail_broken(evring_status cause, const std::string& what, const std::string& reason,
                 const shm::ProcessInfo& culprit, std::uint64_t sequence) {
  const char* link = cause == EVRING_PRODUCER_CLOSED ? ": " : "; culprit: ";
  const std::string message =
      base::concat(what, ": ", reason, culprit.pid != 0 ? link + shm::describe(culprit) : "");
  throw Broken({cause,
                message.c_str(),
                sequence,
                {culprit.pid, culprit.command.c_str(), culprit.label.c_str()},
                reason.c_str(),
                culprit.host.c_str()});
}

}  // namespace evring::channel
