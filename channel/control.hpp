#pragma once

#include <evring/layers.h>

#include <cstddef>
#include <cstdint>
#include <evring/event.hpp>
#include <memory>
#include <string>

#include "shm/channel.hpp"
#include "shm/notes.hpp"

namespace evring::channel {

using detail::check;
using OwnedBuffer = std::unique_ptr<evring_buffer, detail::Deleter<evring_buffer_close>>;

// A channel's shared tables (shm/channel.hpp), and its bell. Thread-safe.
class Control {
 public:
  // Throws kUnsupported unless the buffer holds a channel of this format.
  explicit Control(OwnedBuffer buffer);

  [[nodiscard]] evring_buffer* buffer() const noexcept { return buffer_.get(); }
  // A private, checked copy.
  [[nodiscard]] const shm::ChannelShape& shape() const noexcept { return shape_; }
  // For messages: 'channel "NAME"'.
  [[nodiscard]] std::string title() const;

  [[nodiscard]] shm::ChannelHeader& header() const noexcept { return at<shm::ChannelHeader>(0); }
  [[nodiscard]] shm::Member& member(shm::Side side, std::uint32_t index) const noexcept {
    return at<shm::Member>(shm::ChannelShape::member_at(side, index % shm::kMaxMembers));
  }
  [[nodiscard]] shm::Slot& slot(std::uint32_t index) const noexcept {
    return at<shm::Slot>(shm::ChannelShape::slot_at(index));
  }
  [[nodiscard]] shm::SlotState state_of(std::uint32_t index) const noexcept {
    return {slot(index).state.load()};
  }
  [[nodiscard]] shm::Access& access(std::uint32_t reader, std::uint32_t slot) const noexcept {
    return at<shm::Access>(shape_.access_at(reader, slot));
  }
  [[nodiscard]] std::byte* note(std::uint32_t slot) const noexcept {
    return bytes_ + shape_.note_at(slot);
  }

  [[nodiscard]] std::uint32_t slots_used() const noexcept;
  [[nodiscard]] std::uint32_t members_used(shm::Side side) const noexcept;
  [[nodiscard]] std::uint64_t new_ticket() const noexcept { return ++header().tickets; }

  // False if the slot's state is no longer `from`.
  bool change(std::uint32_t index, shm::SlotState from, shm::SlotState to) const noexcept {
    return slot(index).state.compare_exchange_strong(from.word, to.word);
  }
  // Spends a slot whose message will never be published.
  bool withdraw(std::uint32_t index, shm::SlotState from) const noexcept;

  // Reads the head, and marks that message's slot as full if its writer has not yet. So every
  // message up to the result can be seen in its slot.
  shm::Head finish_publishing() const noexcept;

  void ring() const noexcept { evring_bell_ring(bell_); }
  // The record that the next ring() completes. Throws if the channel has been aborted.
  [[nodiscard]] evring_fence next_ring() const;

 private:
  template <class Entry>
  [[nodiscard]] Entry& at(std::uint64_t offset) const noexcept {
    return *reinterpret_cast<Entry*>(bytes_ + offset);
  }

  OwnedBuffer buffer_;
  evring_event* bell_;
  std::byte* bytes_;
  shm::ChannelShape shape_;
};

evring_buffer_info info_of(evring_buffer* buffer);
std::byte* map(evring_buffer* buffer, evring_stream stream);

void store(shm::StoredHandle& place, const evring_handle& handle) noexcept;
evring_handle load(const shm::StoredHandle& place) noexcept;

// The last error, which must be a break.
Broken last_break();

[[noreturn]] void fail_broken(evring_status cause, const std::string& what,
                              const std::string& reason, const shm::ProcessInfo& culprit,
                              std::uint64_t sequence = 0);

}  // namespace evring::channel
